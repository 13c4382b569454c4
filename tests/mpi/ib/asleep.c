// mpi: ranks=2 verbs
// A rank that waits long sleeps, and still gets what is then sent to it.
#include "device.h"

#include <time.h>

int main(void) {
    uint64_t word;
    MPI_Init(NULL, NULL);
    // This earns rank 0 a ring.
    for (int i = 0; i < 100; i++)
        pass(&word, 8, i);
    MPI_Barrier(MPI_COMM_WORLD);
    clock_t before = clock();
    if (world_rank() == 0)
        sleep(2);
    pass(&word, 8, 0);
    CHECK(clock() - before < CLOCKS_PER_SEC);
    return MPI_Finalize();
}
