// Sends round a ring in every way that the tracer follows, with the same calls on every run.
// A message's length in integers is its tag.
#include "check.h"

static int out[64], in[4][64], next, previous;
static MPI_Comm ring;

static void post(int tag, int place, MPI_Request *request) {
    MPI_Irecv(in[place], 64, MPI_INT, previous, tag, ring, request);
}

// Afterwards the neighbour's receive is complete.
static void deliver(int tag) {
    MPI_Ssend(out, tag, MPI_INT, next, tag, ring);
    MPI_Barrier(ring);
}

static void completions(void) {
    MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    MPI_Status statuses[3];
    int flag, index, count, indices[3];

    // Two messages with one envelope, of which the second is completed first.
    post(1, 0, &requests[0]);
    post(1, 1, &requests[1]);
    MPI_Test(&requests[0], &flag, MPI_STATUS_IGNORE);
    MPI_Barrier(ring);
    MPI_Rsend(out, 1, MPI_INT, next, 1, ring);
    MPI_Send(out, 1, MPI_INT, next, 1, ring);
    MPI_Waitany(2, requests + 1, &index, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], statuses);
    CHECK(!flag && index == 0 && statuses[0].MPI_SOURCE == previous);

    MPI_Isend(out, 2, MPI_INT, next, 2, ring, &requests[0]);
    MPI_Irecv(in[0], 64, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, ring, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);

    post(3, 0, &requests[2]);
    deliver(3);
    MPI_Test(&requests[2], &flag, MPI_STATUS_IGNORE);
    post(4, 0, &requests[2]);
    deliver(4);
    MPI_Testany(3, requests, &index, &flag, MPI_STATUS_IGNORE);
    post(5, 0, &requests[2]);
    deliver(5);
    MPI_Testall(3, requests, &flag, statuses);
    post(6, 0, &requests[2]);
    deliver(6);
    MPI_Testsome(3, requests, &count, indices, MPI_STATUSES_IGNORE);
    post(7, 0, &requests[1]);
    deliver(7);
    MPI_Waitsome(3, requests, &count, indices, statuses);
    CHECK(count == 1 && indices[0] == 1 && statuses[0].MPI_TAG == 7);
}

static void probes_and_persistence(void) {
    MPI_Request requests[2];
    MPI_Message message;
    int flag;
    MPI_Improbe(previous, 99, ring, &flag, &message, MPI_STATUS_IGNORE);
    MPI_Send_c(out, 8, MPI_INT, next, 8, ring);
    MPI_Mprobe(previous, 8, ring, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in[0], 64, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Send(out, 9, MPI_INT, next, 9, ring);
    MPI_Probe(previous, 9, ring, MPI_STATUS_IGNORE);
    MPI_Improbe(previous, 9, ring, &flag, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in[0], 64, MPI_INT, &message, MPI_STATUS_IGNORE);

    MPI_Comm fleeting;
    MPI_Comm_dup(ring, &fleeting);
    MPI_Comm_set_name(fleeting, "fleeting");
    MPI_Recv_init(in[0], 64, MPI_INT, previous, 10, fleeting, &requests[0]);
    MPI_Send_init(out, 10, MPI_INT, next, 10, fleeting, &requests[1]);
    MPI_Comm_free(&fleeting);
    for (int round = 0; round < 3; round++) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    // They are inactive, so this completes nothing.
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void mishaps(void) {
    MPI_Request request;
    MPI_Comm_set_errhandler(ring, MPI_ERRORS_RETURN);
    post(11, 0, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(ring);
    CHECK_ERROR(MPI_Send(out, 11, MPI_DATATYPE_NULL, next, 11, ring), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Send(out, 11, MPI_INT, 99, 11, ring), MPI_ERR_RANK);
    MPI_Send(out, 11, MPI_INT, MPI_PROC_NULL, 11, ring);
    MPI_Recv(in[0], 11, MPI_INT, MPI_PROC_NULL, 11, ring, MPI_STATUS_IGNORE);
    MPI_Send(out, 11, MPI_INT, next, 11, ring);
    CHECK_ERROR(MPI_Recv(in[0], 1, MPI_INT, previous, 11, ring, MPI_STATUS_IGNORE),
                MPI_ERR_TRUNCATE);
}

static void collectives_and_windows(void) {
    int counts[4] = {2, 2, 2, 2}, places[4] = {0, 2, 4, 6};
    MPI_Allreduce(MPI_IN_PLACE, in[0], 5, MPI_INT, MPI_MAX, ring);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in[0], 3, MPI_INT, ring);
    MPI_Alltoall(out, 1, MPI_INT, in[0], 1, MPI_INT, ring);
    MPI_Alltoallv(out, counts, places, MPI_INT, in[0], counts, places, MPI_INT, ring);
    MPI_Scatter(out, 7, MPI_INT, world_rank() == 3 ? MPI_IN_PLACE : in[0], 7, MPI_INT, 0, ring);
    MPI_Win window;
    MPI_Win_create(in[0], sizeof in[0], sizeof(int), MPI_INFO_NULL, ring, &window);
    MPI_Win_fence(0, window);
    MPI_Put(out, 13, MPI_INT, next, 0, 13, MPI_INT, window);
    MPI_Get(in[1], 14, MPI_INT, next, 20, 14, MPI_INT, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
}

int main(void) {
    MPI_Init(NULL, NULL);
    // Its ranks are not the world's.
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank(), &ring);
    MPI_Comm_set_name(ring, "<b>ring</b>");
    int rank = 3 - world_rank();
    next = (rank + 1) % 4, previous = (rank + 3) % 4;
    completions();
    probes_and_persistence();
    MPI_Pcontrol(7);
    mishaps();
    MPI_Sendrecv(out, 12, MPI_INT, next, 12, in[0], 64, MPI_INT, previous, 12, ring,
                 MPI_STATUS_IGNORE);
    collectives_and_windows();
    MPI_Comm_free(&ring);
    return MPI_Finalize();
}
