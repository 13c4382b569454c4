// Runs in the way that its argument names.
#include "check.h"
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

static void *exchange(void *tag) {
    int peer = 1 - world_rank();
    for (int round = 0; round < 200; round++) {
        MPI_Request request;
        MPI_Irecv(NULL, 0, MPI_INT, peer, *(int *)tag, MPI_COMM_WORLD, &request);
        MPI_Send(NULL, 0, MPI_INT, peer, *(int *)tag, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return NULL;
}

static long peak_kibibytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

int main(int argc, char **argv) {
    int provided, tags[] = {0, 1, 2};
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    if (!strcmp(argv[1], "crash")) {
        exchange(tags);
        if (world_rank() == 0)
            MPI_Sendrecv(NULL, 0, MPI_INT, 1, 8, NULL, 0, MPI_INT, 1, 9, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
        MPI_Recv(NULL, 0, MPI_INT, 0, 8, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        raise(SIGKILL);
    } else if (!strcmp(argv[1], "deadlock")) {
        exchange(tags);
        MPI_Recv(NULL, 0, MPI_INT, 1 - world_rank(), 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (!strcmp(argv[1], "threads")) {
        pthread_t threads[3];
        for (int i = 0; i < 3; i++)
            pthread_create(&threads[i], NULL, exchange, &tags[i]);
        for (int i = 0; i < 3; i++)
            pthread_join(threads[i], NULL);
    } else if (!strcmp(argv[1], "long")) {
        // Several times round the ring, and through more communicators than there are slots.
        long before = peak_kibibytes();
        for (int round = 0; round < 1000; round++) {
            MPI_Comm comm;
            MPI_Comm_dup(MPI_COMM_SELF, &comm);
            for (int i = 0; i < 300; i++)
                MPI_Sendrecv(NULL, 0, MPI_INT, 0, i, NULL, 0, MPI_INT, 0, i, comm,
                             MPI_STATUS_IGNORE);
            MPI_Comm_free(&comm);
        }
        CHECK(peak_kibibytes() - before < 5000);
    } else {
        MPI_Comm other;
        MPI_Comm_get_parent(&other);
        if (other == MPI_COMM_NULL)
            MPI_Comm_spawn(argv[0], argv + 1, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                           MPI_ERRCODES_IGNORE);
        MPI_Sendrecv(NULL, 0, MPI_INT, world_rank(), 5, NULL, 0, MPI_INT, world_rank(), 5, other,
                     MPI_STATUS_IGNORE);
        MPI_Comm_disconnect(&other);
        exchange(tags);
    }
    return MPI_Finalize();
}
