// mpi: ranks=1,3
// Completing, cancelling, freeing and restarting requests.
#include "check.h"

enum { MANY = 3000, LARGE = 300000 };

static int rank, size, left, right, values[LARGE];
static MPI_Request requests[MANY];
static MPI_Status statuses[MANY];

enum { WAITANY, TESTANY, STATUS_ANY, WAITSOME, TESTSOME, STATUS_SOME, WAYS };

// Reports some complete requests in one of the ways, or MPI_UNDEFINED.
static int complete_some(int way, int count, int *indices) {
    int done = 1;
    if (way == WAITANY)
        MPI_Waitany(count, requests, indices, statuses);
    if (way == TESTANY)
        MPI_Testany(count, requests, indices, &done, statuses);
    if (way == STATUS_ANY)
        MPI_Request_get_status_any(count, requests, indices, &done, statuses);
    if (way <= STATUS_ANY && done && indices[0] == MPI_UNDEFINED)
        return MPI_UNDEFINED;
    if (way == WAITSOME)
        MPI_Waitsome(count, requests, &done, indices, statuses);
    if (way == TESTSOME)
        MPI_Testsome(count, requests, &done, indices, statuses);
    if (way == STATUS_SOME)
        MPI_Request_get_status_some(count, requests, &done, indices, statuses);
    for (int i = 0; i < done && (way == STATUS_ANY || way == STATUS_SOME); i++) {
        CHECK(requests[indices[i]] != MPI_REQUEST_NULL);
        MPI_Wait(&requests[indices[i]], MPI_STATUS_IGNORE);
    }
    return done;
}

static void each_request_is_reported_once(int way, int count) {
    static int indices[MANY];
    for (int i = 0; i < count; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, left, i, MPI_COMM_WORLD, &requests[i]);
    for (int i = 0; i < count; i++) {
        int tag = i * 7 % count;
        MPI_Send(&tag, 1, MPI_INT, right, tag, MPI_COMM_WORLD);
    }
    int seen = 0;
    for (int done; (done = complete_some(way, count, indices)) != MPI_UNDEFINED; seen += done)
        for (int i = 0; i < done; i++) {
            CHECK(statuses[i].MPI_TAG == indices[i] && values[indices[i]] == indices[i]);
            CHECK(requests[indices[i]] == MPI_REQUEST_NULL);
            values[indices[i]] = -1;
        }
    CHECK(seen == count);
}

static void testall_completes_all_or_nothing(void) {
    int done;
    for (int i = 0; i < 2; i++)
        MPI_Irecv(&values[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]);
    MPI_Ssend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
    MPI_Testall(2, requests, &done, statuses);
    CHECK(!done && requests[0] != MPI_REQUEST_NULL);
    MPI_Ssend(&rank, 1, MPI_INT, 0, 1, MPI_COMM_SELF);
    MPI_Request_get_status_all(2, requests, &done, statuses);
    CHECK(done && requests[0] != MPI_REQUEST_NULL && statuses[1].MPI_TAG == 1);
    MPI_Testall(2, requests, &done, MPI_STATUSES_IGNORE);
    CHECK(done && requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
}

static int handled;

static void count_error(MPI_Comm *comm, int *code, ...) {
    (void)comm, (void)code;
    handled++;
}

// The world's handler stays fatal.
static void a_failure_goes_to_the_handler_of_its_communicator(int is_freed) {
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    for (int i = 0; i < 4; i++)
        MPI_Irecv(&values[2 * i], 1 + (i % 2 == 0), MPI_INT, left, i, comm, &requests[i]);
    for (int i = 0; i < 4; i++)
        MPI_Send(&values[8], 2, MPI_INT, right, i, comm), statuses[i].MPI_ERROR = -1;
    if (is_freed)
        MPI_Comm_free(&comm);
    handled = 0;
    CHECK(MPI_Waitall(3, requests, statuses) == MPI_ERR_IN_STATUS && handled == 1);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[2].MPI_ERROR == MPI_SUCCESS);
    CHECK_ERROR(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Wait(&requests[3], &statuses[3]), MPI_ERR_TRUNCATE);
    CHECK(handled == 2 && statuses[3].MPI_TAG == 3 && statuses[3].MPI_ERROR == -1);
    for (int i = 0; i < 4; i++)
        CHECK(requests[i] == MPI_REQUEST_NULL);
    if (!is_freed)
        MPI_Comm_free(&comm);
}

static int was_cancelled(MPI_Request *request) {
    int cancelled;
    MPI_Cancel(request);
    MPI_Wait(request, statuses);
    MPI_Test_cancelled(statuses, &cancelled);
    return cancelled;
}

static void what_is_unmatched_can_be_cancelled(void) {
    int found;
    MPI_Irecv(values, 1, MPI_INT, MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, requests);
    CHECK(was_cancelled(requests));
    MPI_Barrier(MPI_COMM_WORLD);
    for (int count = 1; count <= LARGE; count += LARGE - 1) {
        MPI_Issend(values, count, MPI_INT, right, 9, MPI_COMM_WORLD, requests);
        CHECK(was_cancelled(requests));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Iprobe(left, 9, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void persistent_requests_outlive_their_rounds_and_types(void) {
    MPI_Datatype pair;
    int out[3], in[2], index;
    MPI_Type_vector(2, 1, 2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Recv_init(in, 2, MPI_INT, left, 4, MPI_COMM_WORLD, &requests[0]);
    MPI_Send_init(out, 1, pair, right, 4, MPI_COMM_WORLD, &requests[1]);
    MPI_Type_free(&pair);
    MPI_Start(requests);
    CHECK(was_cancelled(requests));
    MPI_Barrier(MPI_COMM_WORLD);
    for (int round = 0; round < 5; round++) {
        MPI_Waitany(2, requests, &index, statuses);
        CHECK(index == MPI_UNDEFINED && statuses->MPI_SOURCE == MPI_ANY_SOURCE);
        out[0] = rank, out[2] = round;
        MPI_Startall(2, requests);
        statuses->MPI_ERROR = -1;
        MPI_Waitall(2, requests, statuses);
        CHECK(statuses->MPI_ERROR == MPI_SUCCESS);
        CHECK(in[0] == left && in[1] == round && statuses->MPI_SOURCE == left);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

static void a_freed_send_is_still_delivered(void) {
    static int out[LARGE];
    out[LARGE - 1] = rank;
    MPI_Isend(out, LARGE, MPI_INT, right, 0, MPI_COMM_WORLD, requests);
    MPI_Request_free(requests);
    MPI_Recv(values, LARGE, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(requests[0] == MPI_REQUEST_NULL && values[LARGE - 1] == left);
}

// The callbacks of a generalized request append their initials to the state.
static int query(void *log, MPI_Status *status) {
    strcat(log, "q");
    status->MPI_SOURCE = MPI_UNDEFINED, status->MPI_TAG = 12;
    return MPI_Status_set_elements(status, MPI_INT, 5);
}
static int release(void *log) { return strcat(log, "f"), MPI_SUCCESS; }
static int cancel(void *log, int complete) {
    return strcat(log, complete ? "C" : "c"), MPI_SUCCESS;
}

static void generalized_requests_call_back_in_order(void) {
    char log[16] = "";
    int done, count;
    MPI_Request request, copy;
    MPI_Grequest_start(query, release, cancel, log, &request);
    MPI_Test(&request, &done, statuses);
    CHECK(!done);
    MPI_Cancel(&request), MPI_Grequest_complete(request), MPI_Cancel(&request);
    MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
    MPI_Wait(&request, statuses);
    MPI_Get_count(statuses, MPI_INT, &count);
    CHECK(!strcmp(log, "cCqqf") && count == 5 && statuses->MPI_SOURCE == MPI_UNDEFINED &&
          statuses->MPI_TAG == 12);

    log[0] = 0;
    MPI_Grequest_start(query, release, cancel, log, &request);
    copy = request;
    MPI_Request_free(&request);
    CHECK(!strcmp(log, ""));
    MPI_Grequest_complete(copy);
    CHECK(!strcmp(log, "f"));
}

static void misused_requests_are_errors(void) {
    MPI_Request request, stale;
    MPI_Irecv(values, 1, MPI_INT, rank, 1, MPI_COMM_WORLD, &request);
    stale = request;
    CHECK_ERROR(MPI_Start(&request), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Grequest_complete(request), MPI_ERR_REQUEST);
    CHECK(was_cancelled(&request));
    CHECK_ERROR(MPI_Cancel(&stale), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Waitall(1, &stale, statuses), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Request_free(&request), MPI_ERR_REQUEST);

    MPI_Recv_init(values, 1, MPI_INT, rank, 1, MPI_COMM_WORLD, &request);
    stale = request;
    MPI_Start(&request);
    CHECK_ERROR(MPI_Start(&request), MPI_ERR_REQUEST);
    CHECK(was_cancelled(&request));
    MPI_Request_free(&request);
    CHECK_ERROR(MPI_Wait(&stale, statuses), MPI_ERR_REQUEST);
}

int main(void) {
    MPI_Init(NULL, NULL);
    rank = world_rank(), size = world_size();
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    for (int way = 0; way < WAYS; way++) {
        each_request_is_reported_once(way, 0);
        each_request_is_reported_once(way, 5);
        each_request_is_reported_once(way, MANY);
    }
    testall_completes_all_or_nothing();
    a_failure_goes_to_the_handler_of_its_communicator(0);
    a_failure_goes_to_the_handler_of_its_communicator(1);
    what_is_unmatched_can_be_cancelled();
    persistent_requests_outlive_their_rounds_and_types();
    a_freed_send_is_still_delivered();
    generalized_requests_call_back_in_order();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    misused_requests_are_errors();
    return MPI_Finalize();
}
