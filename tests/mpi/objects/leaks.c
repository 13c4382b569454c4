// mpi: ranks=1 one-host env=FERRY_REPORT_LEAKS=1 prints="rank 0: 1 communicator handle(s) not freed"
// A setting lists the handles that were not freed, and only those.
#include "check.h"

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm freed, leaked;
    MPI_Comm_dup(MPI_COMM_WORLD, &freed);
    MPI_Comm_dup(MPI_COMM_WORLD, &leaked);
    MPI_Comm_free(&freed);
    return MPI_Finalize();
}
