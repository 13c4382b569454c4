// mpi: ranks=1,2
// One thread ends what another is waiting for.
#include "check.h"
#include <pthread.h>
#include <unistd.h>

enum { CANCEL, COMPLETE, READY, SEND, WAYS };

static int way, value;
static MPI_Request request, copy;

static int query(void *state, MPI_Status *status) {
    return (void)state, MPI_Status_set_tag(status, COMPLETE);
}
static int release(void *state) { return (void)state, MPI_SUCCESS; }
static int cancel(void *state, int complete) { return (void)state, (void)complete, MPI_SUCCESS; }

// The pause, in microseconds, is for the waiter to spin, yield or fall asleep.
static void *end_wait(void *pause) {
    usleep(*(unsigned *)pause);
    if (way == CANCEL)
        MPI_Cancel(&copy);
    if (way == COMPLETE)
        MPI_Grequest_complete(copy);
    if (way == READY)
        MPI_Pready(0, copy);
    if (way == SEND)
        MPI_Ssend(&way, 1, MPI_INT, 0, SEND, MPI_COMM_SELF);
    return NULL;
}

static void wait_for_other_thread(unsigned pause) {
    MPI_Request partner = MPI_REQUEST_NULL;
    MPI_Status status = {0};
    pthread_t other;
    int cancelled;
    value = -1;
    if (way == COMPLETE) {
        MPI_Grequest_start(query, release, cancel, NULL, &request);
    } else if (way == READY) {
        MPI_Psend_init(&way, 1, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &request);
        MPI_Precv_init(&value, 1, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &partner);
        MPI_Start(&request), MPI_Start(&partner);
    } else {
        MPI_Irecv(&value, 1, MPI_INT, 0, SEND, MPI_COMM_SELF, &request);
    }
    copy = request;
    CHECK(pthread_create(&other, NULL, end_wait, &pause) == 0);
    MPI_Wait(&partner, MPI_STATUS_IGNORE);
    MPI_Wait(&request, &status);
    pthread_join(other, NULL);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK_EQ(cancelled, way == CANCEL);
    CHECK_EQ(value, way >= READY ? way : -1);
    CHECK(way != COMPLETE || status.MPI_TAG == COMPLETE);
    if (way == READY)
        MPI_Request_free(&request), MPI_Request_free(&partner);
}

int main(void) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    for (way = 0; way < WAYS; way++)
        for (unsigned pause = 0; pause < 30000; pause = 3 * pause + 1)
            wait_for_other_thread(pause);
    return MPI_Finalize();
}
