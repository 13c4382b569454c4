// mpi: ranks=1,2,4
// Data moves round a ring under each kind of synchronisation, in each kind of memory.
#include "windows.h"

enum { COUNT = 20000 };
static int values[COUNT], results[COUNT];

static void fenced(window w, int left, int right) {
    MPI_Win_fence(MPI_MODE_NOPRECEDE, w.win);
    MPI_Put(values, COUNT, MPI_INT, right, at(w, right, 0), COUNT, MPI_INT, w.win);
    MPI_Put(values, 1, MPI_INT, MPI_PROC_NULL, -1, 1, MPI_INT, w.win);
    MPI_Win_fence(0, w.win);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQ(w.own[i], left + i);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, w.win);
}

// Small puts go as messages, which each fence must see served.
static void fenced_often(window w, int right) {
    MPI_Win_fence(0, w.win);
    for (int round = 0; round < 200; round++) {
        MPI_Put(&round, 1, MPI_INT, right, at(w, right, round % 2), 1, MPI_INT, w.win);
        MPI_Win_fence(0, w.win);
        CHECK_EQ(w.own[round % 2], round);
    }
}

// Adds the first values to every other int.
static void posted(window w, int left, int right) {
    MPI_Group world, origin, target;
    MPI_Datatype evens;
    MPI_Win_get_group(w.win, &world);
    MPI_Group_incl(world, 1, &left, &origin);
    MPI_Group_incl(world, 1, &right, &target);
    MPI_Type_vector(COUNT / 2, 1, 2, MPI_INT, &evens);
    MPI_Type_commit(&evens);
    for (int round = 0, over = 0; round < 2; round++) {
        MPI_Win_post(origin, 0, w.win);
        MPI_Win_start(target, 0, w.win);
        MPI_Accumulate(values, COUNT / 2, MPI_INT, right, at(w, right, 0), 1, evens, MPI_SUM,
                       w.win);
        MPI_Win_complete(w.win);
        if (round == 0)
            MPI_Win_wait(w.win);
        while (round == 1 && !over)
            MPI_Win_test(w.win, &over);
    }
    for (int i = 0; i < COUNT; i++)
        CHECK_EQ(w.own[i], left + i + (i % 2 ? 0 : 2 * left + i));
    MPI_Type_free(&evens);
    MPI_Group_free(&world), MPI_Group_free(&origin), MPI_Group_free(&target);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void locked(window w, int right) {
    int me = world_rank(), swapped, old = me + 1, mark = -1;
    MPI_Request requests[3];
    MPI_Win_lock_all(0, w.win);
    MPI_Rget(results, COUNT, MPI_INT, right, at(w, right, 0), COUNT, MPI_INT, w.win, &requests[0]);
    MPI_Rget(NULL, 0, MPI_INT, right, 0, 0, MPI_INT, w.win, &requests[1]);
    MPI_Rget_accumulate(NULL, -1, MPI_DATATYPE_NULL, &swapped, 1, MPI_INT, right, at(w, right, 3),
                        1, MPI_INT, MPI_NO_OP, w.win, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    for (int i = 1; i < COUNT; i += 2)
        CHECK_EQ(results[i], me + i);
    CHECK_EQ(swapped, me + 3);
    MPI_Compare_and_swap(&mark, &old, &swapped, MPI_INT, right, at(w, right, 1), w.win);
    MPI_Fetch_and_op(&me, &old, MPI_INT, right, at(w, right, 1), MPI_REPLACE, w.win);
    MPI_Win_flush_local(right, w.win);
    CHECK(swapped == me + 1 && old == mark);
    MPI_Win_unlock_all(w.win);
    MPI_Barrier(MPI_COMM_WORLD);
}

// Pairs have padding, which an update leaves alone.
static void pairs(window w) {
    struct {
        double value;
        int index, padding;
    } mine[2] = {{world_rank() + 1, world_rank(), 0}, {0.5, world_rank(), 0}}, best[2];
    memset(w.own, 0, sizeof best);
    w.own[3] = 77;
    MPI_Win_fence(0, w.win);
    MPI_Accumulate(mine, 2, MPI_DOUBLE_INT, 0, at(w, 0, 0), 2, MPI_DOUBLE_INT, MPI_MAXLOC, w.win);
    MPI_Win_fence(0, w.win);
    MPI_Get(best, sizeof best, MPI_BYTE, 0, at(w, 0, 0), sizeof best, MPI_BYTE, w.win);
    MPI_Win_fence(0, w.win);
    CHECK(best[0].value == world_size() && best[0].index == world_size() - 1);
    CHECK(best[0].padding == 77 && best[1].value == 0.5 && best[1].index == 0);
}

int main(void) {
    MPI_Init(NULL, NULL);
    int me = world_rank(), left = (me + world_size() - 1) % world_size(),
        right = (me + 1) % world_size();
    for (int i = 0; i < COUNT; i++)
        values[i] = me + i;
    for (memory memory = 0; memory < MEMORIES; memory++) {
        window w = open_window(memory, COUNT);
        fenced_often(w, right);
        fenced(w, left, right);
        posted(w, left, right);
        locked(w, right);
        pairs(w);
        close_window(w);
    }
    return MPI_Finalize();
}
