// mpi: ranks=1,2,6,17
// Every rank of the job is there, once, under the number that the launcher gave it.
#include "check.h"

int main(void) {
    MPI_Init(NULL, NULL);
    int rank = world_rank(), size = world_size(), ranks[size];
    CHECK_EQ(rank, atoi(getenv("PMI_RANK")));
    CHECK_EQ(size, atoi(getenv("PMI_SIZE")));
    MPI_Allgather(&rank, 1, MPI_INT, ranks, 1, MPI_INT, MPI_COMM_WORLD);
    for (int other = 0; other < size; other++)
        CHECK_EQ(ranks[other], other);
    return MPI_Finalize();
}
