// Four ranks that have something in each queue, and stay so until the file "go" exists.
#include "check.h"
#include <unistd.h>

static char large[1 << 20];

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm comm;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_name(comm, "halo");
    int word = 0;
    if (world_rank() == 0) {
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
        MPI_Isend(large, sizeof large, MPI_BYTE, 1, 3, comm, &request);
        for (int i = 0; i < 10; i++)
            MPI_Send(&i, 1, MPI_INT, 1, 4, comm);
        MPI_Recv(&word, 1, MPI_INT, 1, 5, comm, MPI_STATUS_IGNORE);
        MPI_Send(&word, 1, MPI_INT, 1, 9, comm);
    } else if (world_rank() == 1) {
        MPI_Irecv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 9, comm, &request);
        MPI_Send(NULL, 0, MPI_INT, 0, 0, comm);
        printf("%d\n", getpid());
        // Being asked must not cut a sleep short.
        while (access("go", F_OK) != 0)
            CHECK_EQ(usleep(20000), 0);
        MPI_Recv(large, sizeof large, MPI_BYTE, 0, 3, comm, MPI_STATUS_IGNORE);
        for (int i = 0, got; i < 10; i++) {
            MPI_Recv(&got, 1, MPI_INT, 0, 4, comm, MPI_STATUS_IGNORE);
            CHECK_EQ(got, i);
        }
        MPI_Send(NULL, 0, MPI_INT, 0, 5, comm);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
