// mpi: ranks=2 verbs env=FERRY_IB_TIMEOUT=2 fails="lost rank 1 on host" prints="retry counter exceeded"
// A rank that only waits finds out that its peer is dead, even if the launcher does not.
#include "check.h"

#include <signal.h>
#include <unistd.h>

int main(void) {
    // The process that the launcher watches lives on.
    if (strcmp(getenv("PMI_RANK"), "1") == 0 && fork() != 0)
        pause();
    MPI_Init(NULL, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank() == 1)
        raise(SIGKILL);
    MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
