// mpi: ranks=1,3 cflags=-pthread
// Each thread of each process is a rank, however many threads a process brings.
#include "check.h"
#include <pthread.h>

static MPI_Comm threads;
static int first, count, total;

static void *work(void *unused) {
    for (int round = 0; round < 3; round++) {
        int rank, size, got;
        MPI_Comm copy, grid;
        MPI_Status status;
        MPIX_Threadcomm_start(threads);
        MPI_Comm_rank(threads, &rank);
        MPI_Comm_size(threads, &size);
        CHECK(size == total && rank >= first && rank < first + count);
        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE,
                     MPI_ANY_TAG, threads, &status);
        CHECK(got == (rank + size - 1) % size && status.MPI_SOURCE == got);
        MPI_Comm_dup(threads, &copy);
        MPI_Request request;
        MPI_Irecv(&got, 1, MPI_INT, (rank + 1) % size, 0, copy, &request);
        MPI_Send(&rank, 1, MPI_INT, (rank + size - 1) % size, 0, copy);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQ(got, (rank + 1) % size);
        MPI_Allreduce(&rank, &got, 1, MPI_INT, MPI_SUM, copy);
        CHECK_EQ(got, size * (size - 1) / 2);
        CHECK_ERROR(MPI_Cart_create(copy, 1, &size, &round, 0, &grid), MPI_ERR_COMM);
        MPI_Comm_free(&copy);
        MPIX_Threadcomm_finish(threads);
    }
    return unused;
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int flag;
    count = 2 + world_rank();
    for (int rank = 0; rank < world_size(); rank++) {
        if (rank == world_rank())
            first = total;
        total += 2 + rank;
    }
    MPIX_Threadcomm_init(MPI_COMM_WORLD, count, &threads);
    MPIX_Comm_test_threadcomm(threads, &flag);
    CHECK(flag);
    CHECK_ERROR(MPI_Barrier(threads), MPI_ERR_COMM);
    pthread_t workers[4];
    for (int i = 0; i < count; i++)
        pthread_create(&workers[i], NULL, work, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(workers[i], NULL);
    CHECK_ERROR(MPIX_Threadcomm_free(&threads), MPI_SUCCESS);
    CHECK(threads == MPI_COMM_NULL);
    return MPI_Finalize();
}
