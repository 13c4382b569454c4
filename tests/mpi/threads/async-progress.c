// mpi: ranks=2 env=FERRY_ASYNC_PROGRESS=1 one-host
// Nonblocking calls finish while the rank that started them stays outside MPI.
#include "check.h"
#include <unistd.h>

enum { COUNT = 1 << 20 };

static int values[2 * COUNT];

int main(void) {
    MPI_Init(NULL, NULL);
    int rank = world_rank(), sum = rank + 1;
    MPI_Datatype gapped;
    MPI_Request requests[2];
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &gapped);
    MPI_Type_commit(&gapped);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[0]);
    if (rank == 0) {
        MPI_Irecv(values, 1, gapped, 1, 0, MPI_COMM_WORLD, &requests[1]);
        while (access("finished", F_OK) != 0)
            usleep(1000);
    } else {
        values[2 * COUNT - 2] = 42;
        MPI_Issend(values, 1, gapped, 0, 0, MPI_COMM_WORLD, &requests[1]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(fclose(fopen("finished", "w")) == 0);
    CHECK_EQ(values[2 * COUNT - 2], 42);
    CHECK_EQ(sum, 3);
    MPI_Type_free(&gapped);
    return MPI_Finalize();
}
