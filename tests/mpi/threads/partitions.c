// mpi: ranks=1,2
// Threads mark partitions ready at once, and watch them arrive while another waits for them all.
#include "check.h"
#include <pthread.h>

enum { THREADS = 3, PARTS = 12, ROUNDS = 4 };

static int each, round_, *out, *in;
static MPI_Request requests[2], send, receive;

static void *work(void *first) {
    for (int part = *(int *)first; part < PARTS; part += THREADS) {
        for (int i = part * each; i < (part + 1) * each; i++)
            out[i] = i + round_;
        MPI_Pready(part, send);
        for (int arrived = 0; !arrived;)
            MPI_Parrived(receive, part, &arrived);
        for (int i = part * each; i < (part + 1) * each; i++)
            CHECK_EQ(in[i], i + round_);
    }
    return NULL;
}

int main(void) {
    int provided, firsts[THREADS];
    pthread_t threads[THREADS];
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    int peer = world_size() - 1 - world_rank();
    for (each = 2; each < 100000; each *= 150) {
        out = calloc(PARTS * (size_t)each, sizeof *out),
        in = calloc(PARTS * (size_t)each, sizeof *in);
        MPI_Psend_init(out, PARTS, each, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &send);
        MPI_Precv_init(in, PARTS, each, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &receive);
        requests[0] = receive, requests[1] = send;
        for (round_ = 0; round_ < ROUNDS; round_++) {
            MPI_Startall(2, requests);
            for (int i = 0; i < THREADS; i++)
                firsts[i] = i, pthread_create(&threads[i], NULL, work, &firsts[i]);
            MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
            for (int i = 0; i < THREADS; i++)
                pthread_join(threads[i], NULL);
        }
        MPI_Request_free(&send), MPI_Request_free(&receive);
        free(out), free(in);
    }
    return MPI_Finalize();
}
