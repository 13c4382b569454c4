// mpi: ranks=1 one-host fails="rank 0: MPI_Barrier: called after MPI_Finalize (MPI_ERR_OTHER)"
#include "check.h"

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Finalize();
    MPI_Barrier(MPI_COMM_WORLD);
    return 0;
}
