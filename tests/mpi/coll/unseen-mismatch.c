// mpi: ranks=2 fails="called MPI_Bcast with root"
// A mismatch that no rank could see in the call is reported by MPI_Finalize.
#include "check.h"

int main(void) {
    MPI_Init(NULL, NULL);
    int word = 1;
    MPI_Bcast(&word, 1, MPI_INT, world_rank(), MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
