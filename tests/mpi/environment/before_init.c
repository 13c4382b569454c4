// mpi: ranks=1 one-host fails="MPI_Barrier: called before MPI_Init (MPI_ERR_OTHER)"
#include "check.h"

int main(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    return 0;
}
