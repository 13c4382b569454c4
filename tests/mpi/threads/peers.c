// mpi: ranks=2,4
// Threads with a peer each share a communicator that is made with mpi_assert_no_any_source.
#include "check.h"
#include <pthread.h>

enum { LONG = 50000, MOST = 8 };

static MPI_Comm comm;
static int rank, size;

static MPI_Comm made_with(const char *assertion) {
    MPI_Info info;
    MPI_Comm made;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_source", assertion);
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &made);
    MPI_Info_free(&info);
    return made;
}

static void *talk(void *whom) {
    int peer = *(int *)whom, count;
    int *out = malloc(LONG * sizeof *out), *in = malloc(LONG * sizeof *in);
    MPI_Request requests[2];
    MPI_Status status;
    for (int i = 0; i < LONG; i++)
        out[i] = i + rank;
    for (int way = 0; way < 8; way++) {
        int length = way < 4 ? 2 : LONG;
        in[length - 1] = -1;
        if (way % 4 == 0) {
            MPI_Sendrecv(out, length, MPI_INT, peer, way, in, length, MPI_INT, peer, MPI_ANY_TAG,
                         comm, &status);
        } else if (way % 4 == 1) {
            MPI_Isend(out, length, MPI_INT, peer, way, comm, &requests[0]);
            MPI_Probe(peer, MPI_ANY_TAG, comm, &status);
            MPI_Get_count(&status, MPI_INT, &count);
            CHECK(count == length && status.MPI_TAG == way);
            MPI_Irecv(in, length, MPI_INT, peer, way, comm, &requests[1]);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        } else {
            if (way % 4 == 2) {
                MPI_Send_init(out, length, MPI_INT, peer, way, comm, &requests[0]);
                MPI_Recv_init(in, length, MPI_INT, peer, way, comm, &requests[1]);
            } else {
                MPI_Psend_init(out, 2, length / 2, MPI_INT, peer, way, comm, MPI_INFO_NULL,
                               &requests[0]);
                MPI_Precv_init(in, 2, length / 2, MPI_INT, peer, way, comm, MPI_INFO_NULL,
                               &requests[1]);
            }
            MPI_Startall(2, requests);
            if (way % 4 == 3)
                MPI_Pready_range(0, 1, requests[0]);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
            MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
        }
        CHECK_EQ(in[length - 1], length - 1 + peer);
    }
    free(out), free(in);
    return NULL;
}

static void each_thread_talks_to_its_peer(void) {
    pthread_t threads[MOST];
    int peers[MOST];
    for (int i = 0; i < size; i++)
        peers[i] = i, pthread_create(&threads[i], NULL, talk, &peers[i]);
    for (int i = 0; i < size; i++)
        pthread_join(threads[i], NULL);
    MPI_Barrier(comm);
}

static void the_hint_can_be_taken_back(void) {
    MPI_Info info;
    MPI_Status status;
    int sum = 0, value;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_source", "false");
    MPI_Comm_set_info(comm, info);
    MPI_Info_free(&info);
    if (rank != 0)
        MPI_Ssend(&rank, 1, MPI_INT, 0, 3, comm);
    for (int i = 1; i < size && rank == 0; i++, sum += value) {
        for (int found = i % 2; !found;)
            MPI_Iprobe(MPI_ANY_SOURCE, 3, comm, &found, &status);
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 3, comm, &status);
        CHECK_EQ(value, status.MPI_SOURCE);
    }
    CHECK(rank != 0 || sum == size * (size - 1) / 2);
    MPI_Barrier(comm);
}

static void errors_reach_its_handler(void) {
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int peer = 0, pair[2] = {0}, room; peer < size; peer++) {
        MPI_Request send;
        MPI_Isend(pair, 2, MPI_INT, (rank + peer) % size, 4, comm, &send);
        CHECK_ERROR(
            MPI_Recv(&room, 1, MPI_INT, (rank + size - peer) % size, 4, comm, MPI_STATUS_IGNORE),
            MPI_ERR_TRUNCATE);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
    }
}

int main(void) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    rank = world_rank(), size = world_size();
    for (int all_assert = 0; all_assert < 2; all_assert++) {
        comm = made_with(all_assert || rank ? "true" : "false");
        each_thread_talks_to_its_peer();
        the_hint_can_be_taken_back();
        errors_reach_its_handler();
        MPI_Comm_free(&comm);
    }
    return MPI_Finalize();
}
