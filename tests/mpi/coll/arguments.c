// mpi: ranks=2
// A bad argument is an error that leaves the communicator fit for use.
#include "check.h"

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm comm = MPI_COMM_WORLD;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    int in[2] = {1, 1}, out[2], ones[] = {1, 1}, negative[] = {1, -1};
    MPI_Request request;
    MPI_Op sum = MPI_SUM;
    CHECK_ERROR(MPI_Bcast(in, 1, MPI_INT, 2, comm), MPI_ERR_ROOT);
    CHECK_ERROR(MPI_Ibcast(in, 1, MPI_INT, MPI_ROOT, comm, &request), MPI_ERR_ROOT);
    CHECK_ERROR(MPI_Bcast(in, -1, MPI_INT, 0, comm), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Bcast(NULL, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Bcast(in, 1, MPI_DATATYPE_NULL, 0, comm), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Allreduce(in, in, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Exscan(in, in, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Allreduce(in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Allreduce(in, out, 1, MPI_FLOAT, MPI_BAND, comm), MPI_ERR_OP);
    CHECK_ERROR(MPI_Allreduce(in, out, 1, MPI_INT, MPI_REPLACE, comm), MPI_ERR_OP);
    CHECK_ERROR(MPI_Scan(in, out, 1, MPI_INT, MPI_OP_NULL, comm), MPI_ERR_OP);
    CHECK_ERROR(MPI_Allgatherv(in, 1, MPI_INT, out, NULL, ones, MPI_INT, comm), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Reduce_scatter(in, out, negative, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Alltoall_c(in, INT64_MAX / 4, MPI_INT, out, 1, MPI_INT, comm), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Neighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, comm), MPI_ERR_TOPOLOGY);
    CHECK_ERROR(MPI_Op_free(&sum), MPI_ERR_OP);
    CHECK_EQ(MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
    CHECK_EQ(out[0], 2);
    return MPI_Finalize();
}
