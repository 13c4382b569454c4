// mpi: ranks=2 verbs
// A rank that waits long sleeps, and still gets what is then sent to it.
#include "device.h"

int main(void) {
    uint64_t word;
    MPI_Init(NULL, NULL);
    int receiver = getpid();
    MPI_Bcast(&receiver, 1, MPI_INT, 1, MPI_COMM_WORLD);
    // This earns rank 0 a ring.
    for (int i = 0; i < 100; i++)
        pass(&word, 8, i);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank() == 0)
        await_state(receiver, 'S');
    pass(&word, 8, 0);
    return MPI_Finalize();
}
