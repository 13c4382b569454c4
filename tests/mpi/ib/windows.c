// mpi: ranks=2 verbs
// Puts and gets need nothing of their target: here all of its threads are stopped.
#include "device.h"

#include <signal.h>

enum { SIZE = (1 << 20) + 4096 };

int main(void) {
    static uint64_t out[SIZE / 8], in[SIZE / 8];
    MPI_Init(NULL, NULL);
    char *memory;
    MPI_Win window;
    MPI_Win_allocate(SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    int target = getpid();
    MPI_Bcast(&target, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (world_rank() == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        // The first access asks for the window's key, which is here once the second is over.
        for (int i = 0; i < 2; i++) {
            MPI_Get(in, 8, MPI_BYTE, 1, 0, 8, MPI_BYTE, window);
            MPI_Win_flush(1, window);
        }
        kill(target, SIGSTOP);
        await_state(target, 'T');
        const int lengths[] = {8, 264, 8192, 20000, 40000, SIZE};
        for (int i = 0; i < 6; i++) {
            int len = lengths[i];
            paint(out, len, i);
            MPI_Put(out, len, MPI_BYTE, 1, SIZE - len, len, MPI_BYTE, window);
            MPI_Win_flush(1, window);
            MPI_Request request;
            MPI_Rget(in, len, MPI_BYTE, 1, SIZE - len, len, MPI_BYTE, window, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            check_paint(in, len, i);
        }
        // More than a send queue holds.
        memset(in, 0, 8 * 400);
        for (int i = 0; i < 400; i++)
            MPI_Get(in + i, 8, MPI_BYTE, 1, 8 * i, 8, MPI_BYTE, window);
        MPI_Win_flush_local(1, window);
        check_paint(in, 8 * 400, 5);
        kill(target, SIGCONT);
        MPI_Win_unlock(1, window);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank() == 1)
        check_paint(memory, SIZE, 5);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
