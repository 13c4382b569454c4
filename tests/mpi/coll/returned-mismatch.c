// mpi: ranks=2
// MPI_Finalize returns a mismatch if the handler says so, and the rank still leaves its job.
#include "check.h"

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    int word = 1, class;
    int code = MPI_Bcast(&word, 1, MPI_INT, world_rank(), MPI_COMM_WORLD), last = MPI_Finalize();
    MPI_Error_class(code ? code : last, &class);
    CHECK_EQ(class, MPI_ERR_NOT_SAME);
    return 0;
}
