// Rank 0 prints how many ranks and hosts the job has, after a message has gone round all ranks.
#include "check.h"

int main(void) {
    MPI_Init(NULL, NULL);
    int rank = world_rank(), size = world_size(), from, local_rank, hosts;
    int left = (rank + size - 1) % size;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &from, 1, MPI_INT, left, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQ(from, left);
    MPI_Comm host;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &local_rank);
    int leads = local_rank == 0;
    MPI_Reduce(&leads, &hosts, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks on %d hosts\n", size, hosts);
    MPI_Comm_free(&host);
    return MPI_Finalize();
}
