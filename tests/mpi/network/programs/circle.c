// Passes numbered messages, short and long, round a ring until the file "stop" exists.
#include "check.h"

#include <unistd.h>

int main(void) {
    enum { LONG = 100000 };
    static int out[LONG], in[LONG];
    MPI_Init(NULL, NULL);
    int me = world_rank(), size = world_size();
    for (int round = 0, stop = 0; !stop; round++) {
        int count = round % 2 ? LONG : 1;
        for (int i = 0; i < count; i++)
            out[i] = round + i;
        MPI_Sendrecv(out, count, MPI_INT, (me + 1) % size, 0, in, count, MPI_INT,
                     (me + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK(memcmp(in, out, count * sizeof *in) == 0);
        stop = round > 0 && access("stop", F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
        if (round == 1)
            printf("%d\n", getpid()), fflush(stdout);
        usleep(2000);
    }
    return MPI_Finalize();
}
