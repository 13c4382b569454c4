// Fills rank 0's three queues, and keeps it inside MPI until a file called `go` exists.
#include "check.h"
#include <unistd.h>

static char large[1 << 20], small[40];

static void touch(const char *name) { fclose(fopen(name, "w")); }

int main(void) {
    MPI_Init(NULL, NULL);
    touch("started");
    int rank = world_rank();
    // So many that the last is outside the pool's own slots.
    static MPI_Comm spare[300];
    for (int i = 0; i < 300; i++)
        MPI_Comm_dup(MPI_COMM_SELF, &spare[i]);
    MPI_Comm mixed;
    MPI_Comm_split(MPI_COMM_WORLD, 0, (rank + 1) % 3, &mixed);
    MPI_Comm_set_name(mixed, "mixed");
    for (int i = 0; i < 300; i++)
        MPI_Comm_free(&spare[i]);

    MPI_Request requests[3];
    if (rank == 0) {
        MPI_Isend(large, sizeof large, MPI_CHAR, 0, 11, mixed, &requests[0]);
        MPI_Irecv(small, 8, MPI_CHAR, 2, 12, mixed, &requests[1]);
        MPI_Irecv(small + 8, 16, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD,
                  &requests[2]);
        // Taking the second of three leaves a gap in the queue.
        MPI_Probe(2, 15, mixed, MPI_STATUS_IGNORE);
        MPI_Recv(small + 24, 16, MPI_CHAR, 2, 14, mixed, MPI_STATUS_IGNORE);
        printf("%p %p %p\n", (void *)large, (void *)small, (void *)(small + 8));
        touch("ready");
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < 2; i++)
            MPI_Recv(small, 16, MPI_CHAR, 2, MPI_ANY_TAG, mixed, MPI_STATUS_IGNORE);
    } else {
        for (int tag = 13; rank == 1 && tag <= 15; tag++)
            MPI_Send(small, tag, MPI_CHAR, 1, tag, mixed);
        while (access("go", F_OK))
            usleep(10000);
        if (rank == 1) {
            MPI_Send(small, 8, MPI_CHAR, 1, 12, mixed);
            MPI_Send(small, 8, MPI_CHAR, 0, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(large, sizeof large, MPI_CHAR, 1, 11, mixed, MPI_STATUS_IGNORE);
        }
    }
    MPI_Comm_free(&mixed);
    return MPI_Finalize();
}
