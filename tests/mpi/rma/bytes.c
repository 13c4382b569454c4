// mpi: ranks=2
// MPI_BYTE takes arithmetic in one-sided calls, as unsigned numbers.
#include "windows.h"

int main(void) {
    MPI_Init(NULL, NULL);
    int peer = 1 - world_rank();
    unsigned char mine[3] = {200, 1, 128}, old[3];
    for (memory memory = 0; memory < MEMORIES; memory++) {
        window w = open_window(memory, 1);
        MPI_Aint start = at(w, peer, 0);
        MPI_Win_fence(0, w.win);
        MPI_Accumulate(mine, 3, MPI_BYTE, peer, start, 3, MPI_BYTE, MPI_MAX, w.win);
        MPI_Get_accumulate(mine, 3, MPI_BYTE, old, 3, MPI_BYTE, peer, start, 3, MPI_BYTE, MPI_SUM,
                           w.win);
        MPI_Win_fence(0, w.win);
        CHECK(!memcmp(old, mine, 3) && !memcmp(w.own, (unsigned char[]){144, 2, 0, 0}, 4));
        close_window(w);
    }
    return MPI_Finalize();
}
