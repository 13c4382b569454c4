// Rank 1 does what the first argument says while the others wait for it.
#include "check.h"
#include <signal.h>
#include <unistd.h>

int main(int argc, char **argv) {
    const char *fault = argv[1];
    if (strcmp(fault, "no-init") == 0 && atoi(getenv("PMI_RANK")) == 1)
        return 0;
    MPI_Init(&argc, &argv);
    int rank = world_rank();
    if (strcmp(fault, "usage") == 0) {
        if (rank == 0)
            puts("usage: faults FAULT");
        return 2;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (strcmp(fault, "late-status") == 0) {
        MPI_Finalize();
        if (rank == 0 && usleep(500000) == 0)
            puts("results written");
        return rank == 1 ? 5 : 0;
    }
    if (strcmp(fault, "linger") == 0) {
        printf("%d %d %d\n", rank, getpid(), getppid());
        fflush(stdout);
    }
    if (rank == 1) {
        if (strcmp(fault, "die") == 0)
            raise(SIGKILL);
        if (strcmp(fault, "return") == 0)
            return 0;
        if (strcmp(fault, "abort") == 0)
            MPI_Abort(MPI_COMM_WORLD, atoi(argv[2]));
        for (;;)
            pause();
    }
    MPI_Recv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    FAIL("a message came from nowhere");
}
