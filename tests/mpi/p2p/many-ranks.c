// mpi: ranks=256 one-host seconds=120
// Every rank exchanges with every other, by messages and by a collective, in under 4 MB each.
#include "check.h"

// A field of /proc/self/smaps_rollup, in kB.
static long memory_kb(const char *field) {
    char line[256];
    long kb = -1;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    if (!file)
        SKIP("the kernel has no smaps_rollup");
    while (fgets(line, sizeof line, file))
        if (strncmp(line, field, strlen(field)) == 0)
            kb = atol(line + strlen(field));
    fclose(file);
    return kb;
}

int main(void) {
    enum { RANKS = 256, EACH = 32 };
    static int out[RANKS][EACH], in[RANKS][EACH];
    MPI_Request requests[RANKS][2];
    MPI_Init(NULL, NULL);
    int me = world_rank();
    for (int peer = 0; peer < RANKS; peer++) {
        out[peer][EACH - 1] = me * RANKS + peer;
        MPI_Irecv(in[peer], EACH, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[peer][0]);
        MPI_Isend(out[peer], EACH, MPI_INT, peer, 0, MPI_COMM_WORLD, &requests[peer][1]);
    }
    for (int peer = 0; peer < RANKS; peer++) {
        for (int way = 0; way < 2; way++)
            MPI_Wait(&requests[peer][way], MPI_STATUS_IGNORE);
        CHECK_EQ(in[peer][EACH - 1], peer * RANKS + me);
    }
    MPI_Alltoall(in, EACH, MPI_INT, out, EACH, MPI_INT, MPI_COMM_WORLD);
    for (int peer = 0; peer < RANKS; peer++)
        CHECK_EQ(out[peer][EACH - 1], me * RANKS + peer);

    // Pss counts each shared page once in all, and Rss once for each rank that has touched it.
    long mine[2] = {memory_kb("Pss:"), memory_kb("Rss:")}, most[2];
    MPI_Allreduce(mine, most, 2, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
    if (me == 0)
        printf("the largest rank has %ld kB (%ld kB mapped)\n", most[0], most[1]);
    CHECK(most[0] > 0 && most[0] < 4000);
    return MPI_Finalize();
}
