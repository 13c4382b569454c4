// mpi: ranks=2 env=FERRY_UNEXPECTED_MEMORY=0
// Freeing a communicator drops its unreceived messages, unless a request can still receive them.
#include "check.h"

static MPI_Comm with_message(char *data, int bytes) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (world_rank() == 0)
        MPI_Send(data, bytes, MPI_BYTE, 1, 0, comm);
    else
        MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    return comm;
}

int main(void) {
    static char data[4096];
    MPI_Init(NULL, NULL);
    data[0] = world_rank() == 0 ? 7 : 0;
    // Were they kept, the sender would soon run out of credit and wait for ever.
    for (int i = 0; i < 100; i++) {
        MPI_Comm comm = with_message(data, sizeof data);
        MPI_Comm_free(&comm);
    }
    // A program that takes errors itself is told.
    MPI_Comm comm = with_message(data, 1);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Comm_free(&comm), world_rank() == 1 ? MPI_ERR_OTHER : MPI_SUCCESS);
    CHECK(comm == MPI_COMM_NULL);

    comm = with_message(data, 1);
    MPI_Request request;
    MPI_Recv_init(data, 1, MPI_BYTE, world_rank() == 0 ? MPI_PROC_NULL : 0, 0, comm, &request);
    MPI_Comm_free(&comm);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    CHECK_EQ(data[0], 7);
    return MPI_Finalize();
}
