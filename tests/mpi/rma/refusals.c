// mpi: ranks=2
// An access outside an epoch or outside the window is an error, and touches nothing.
#include "windows.h"

enum { COUNT = 20000 };
static int ones[COUNT + 1];

// The target of a dynamic window checks the range, so the flush tells.
static int flushed(int code, int rank, MPI_Win win) {
    return code ? code : MPI_Win_flush(rank, win);
}

int main(void) {
    MPI_Init(NULL, NULL);
    int peer = 1 - world_rank(), old;
    double real = 1;
    for (int i = 0; i <= COUNT; i++)
        ones[i] = 1;
    for (memory memory = 0; memory < MEMORIES; memory++) {
        window w = open_window(memory, COUNT);
        MPI_Win win = w.win;
        MPI_Aint start = at(w, peer, 0), end = at(w, peer, COUNT);
        MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
        CHECK_ERROR(MPI_Put(ones, 1, MPI_INT, peer, start, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
        CHECK_ERROR(MPI_Win_unlock(peer, win), MPI_ERR_RMA_SYNC);
        CHECK_ERROR(MPI_Win_flush(peer, win), MPI_ERR_RMA_SYNC);
        CHECK_ERROR(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
        CHECK_ERROR(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
        CHECK_ERROR(MPI_Win_lock(-1, peer, 0, win), MPI_ERR_LOCKTYPE);
        CHECK_ERROR(MPI_Win_lock_all(1, win), MPI_ERR_ASSERT);
        CHECK_ERROR(MPI_Win_attach(win, w.own + 1, 4),
                    memory == ATTACHED ? MPI_ERR_RMA_ATTACH : MPI_ERR_RMA_FLAVOR);

        MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win);
        CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, win), MPI_ERR_RMA_SYNC);
        CHECK_ERROR(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
        CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
        CHECK_ERROR(MPI_Put(ones, 1, MPI_INT, 1 - peer, 0, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
        CHECK_ERROR(MPI_Put(ones, 1, MPI_INT, 2, start, 1, MPI_INT, win), MPI_ERR_RANK);
        CHECK_ERROR(MPI_Put(ones, 2, MPI_INT, peer, start, 1, MPI_INT, win), MPI_ERR_TRUNCATE);
        CHECK_ERROR(MPI_Accumulate(&real, 1, MPI_DOUBLE, peer, start, 1, MPI_DOUBLE, MPI_BXOR, win),
                    MPI_ERR_OP);
        CHECK_ERROR(MPI_Compare_and_swap(&real, &real, &real, MPI_DOUBLE, peer, start, win),
                    MPI_ERR_TYPE);
        int code = MPI_Put(ones, COUNT + 1, MPI_INT, peer, start, COUNT + 1, MPI_INT, win);
        CHECK_ERROR(flushed(code, peer, win), MPI_ERR_RMA_RANGE);
        code = MPI_Fetch_and_op(ones, &old, MPI_INT, peer, end, MPI_SUM, win);
        CHECK_ERROR(flushed(code, peer, win), MPI_ERR_RMA_RANGE);
        code = MPI_Put(ones, 1, MPI_INT, peer, at(w, peer, -1), 1, MPI_INT, win);
        CHECK_ERROR(flushed(code, peer, win),
                    memory == ATTACHED ? MPI_ERR_RMA_RANGE : MPI_ERR_DISP);
        // The world's handler is fatal, so a request's error must reach the window's.
        MPI_Request request;
        code = MPI_Rget(&old, 1, MPI_INT, peer, end, 1, MPI_INT, win, &request);
        code = code ? code : MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_ERROR(code, MPI_ERR_RMA_RANGE);
        MPI_Win_flush(peer, win);
        CHECK_EQ(MPI_Win_unlock(peer, win), MPI_SUCCESS);

        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        CHECK_ERROR(MPI_Get(&old, 1, MPI_INT, peer, start, 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
        for (int i = 0; i < COUNT; i++)
            CHECK_EQ(w.own[i], 0);
        close_window(w);
    }
    return MPI_Finalize();
}
