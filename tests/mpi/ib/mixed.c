// mpi: ranks=4 verbs prints="rank 3: warning: using TCP, not InfiniBand: FERRY_IB_DEVICE is \"none\", but this host has [\"rxe0\"]"
// Ranks with and without a usable device make one job.
#include "device.h"

int main(void) {
    setenv("FERRY_TRANSPORTS", "ib,tcp", 1);
    int rank = atoi(getenv("PMI_RANK"));
    setenv("FERRY_IB_DEVICE", rank == 3 ? "none" : rank == 2 ? "rxe0" : "auto", 1);
    setenv("FERRY_IB_PORT", rank == 2 ? "1" : "auto", 1);
    setenv("FERRY_IB_GID_INDEX", rank == 2 ? "1" : "auto", 1);
    MPI_Init(NULL, NULL);
    long sends = counter("rdma_sends");
    flood(32);
    CHECK(counter("rdma_sends") - sends > 32);
    return MPI_Finalize();
}
