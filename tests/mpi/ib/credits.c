// mpi: ranks=2,4 verbs env=FERRY_IB_CREDITS=2 env=FERRY_IB_BUFFERS=64K
// A flood gets through few credits and buffers in order, and a send leaves while its rank computes.
#include "device.h"

int main(void) {
    static uint64_t memory[4096];
    MPI_Init(NULL, NULL);
    // This needs a connection and more credit than there is, and rank 0 makes no further call.
    pass(memory, sizeof memory, 1);
    if (world_rank() == 1)
        fclose(fopen("received", "w"));
    while (world_rank() == 0 && unlink("received") != 0)
        usleep(10000);
    MPI_Barrier(MPI_COMM_WORLD);
    flood(600 / world_size());
    return MPI_Finalize();
}
