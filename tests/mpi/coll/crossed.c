// mpi: ranks=2,3
// A nonblocking collective may start before a blocking one on some ranks and after it on others.
#include "check.h"

int main(void) {
    MPI_Init(NULL, NULL);
    // Enough rounds for the communicator to get its shared memory.
    for (int round = 0; round < 80; round++) {
        int early = world_rank() == round % world_size(), sum = round, most = world_rank();
        MPI_Request request;
        if (early)
            MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Allreduce(MPI_IN_PLACE, &most, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
        if (!early)
            MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(sum == round * world_size() && most == world_size() - 1);
    }
    return MPI_Finalize();
}
