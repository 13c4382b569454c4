// mpi: ranks=2
// A passive target that makes no MPI call is served all the same.
#include "windows.h"
#include <unistd.h>

int main(void) {
    MPI_Init(NULL, NULL);
    for (memory memory = 0; memory < MEMORIES; memory++) {
        window w = open_window(memory, 2);
        if (world_rank() == 0) {
            while (!((volatile int *)w.own)[0])
                usleep(1000);
            MPI_Win_sync(w.win);
            CHECK_EQ(w.own[1], 100);
        } else {
            for (int i = 0, one = 1, old; i <= 100; i++) {
                MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, w.win);
                MPI_Fetch_and_op(&one, &old, MPI_INT, 0, at(w, 0, i < 100), MPI_SUM, w.win);
                MPI_Win_unlock(0, w.win);
                CHECK_EQ(old, i % 100);
            }
        }
        close_window(w);
    }
    return MPI_Finalize();
}
