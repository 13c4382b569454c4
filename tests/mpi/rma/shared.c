// mpi: ranks=1,3 one-host
// Shared windows are contiguous, and a window tells its attributes, name and hints.
#include "check.h"

static int forget(MPI_Win win, int key, void *value, void *extra) {
    (void)win, (void)key, (void)extra;
    *(int *)value = 1;
    return MPI_SUCCESS;
}

static void *attribute(MPI_Win win, int key) {
    void *value;
    int found;
    MPI_Win_get_attr(win, key, &value, &found);
    CHECK(found);
    return value;
}

int main(void) {
    MPI_Init(NULL, NULL);
    int me = world_rank(), *own, *part, unit, key, forgotten = 0, found, length;
    char text[MPI_MAX_OBJECT_NAME];
    MPI_Aint size;
    MPI_Win win;
    MPI_Info info;
    MPI_Win_allocate_shared(me * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &own,
                            &win);
    for (int i = 0; i < me; i++)
        own[i] = me;
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &size, &unit, &part);
    CHECK_EQ(size, world_size() > 1 ? sizeof(int) : 0);
    for (int rank = 1; rank < world_size(); rank++)
        for (int i = 0; i < rank; i++)
            CHECK_EQ(*part++, rank);

    MPI_Win_shared_query(win, 0, &size, &unit, &part);
    CHECK(size == 0 && part == NULL);

    // The world's handler serves a window that was given none.
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Win_unlock(0, win), MPI_ERR_RMA_SYNC);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);

    CHECK(attribute(win, MPI_WIN_BASE) == own);
    CHECK_EQ(*(MPI_Aint *)attribute(win, MPI_WIN_SIZE), me * sizeof(int));
    CHECK_EQ(*(int *)attribute(win, MPI_WIN_DISP_UNIT), sizeof(int));
    CHECK_EQ(*(int *)attribute(win, MPI_WIN_CREATE_FLAVOR), MPI_WIN_FLAVOR_SHARED);
    CHECK_EQ(*(int *)attribute(win, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, forget, &key, NULL);
    MPI_Win_set_attr(win, key, &forgotten);
    MPI_Win_set_name(win, "halo");
    MPI_Win_get_name(win, text, &length);
    CHECK_STR(text, "halo");
    MPI_Win_free(&win);
    CHECK(forgotten);

    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "1048576");
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Win_allocate(5000, 1, info, MPI_COMM_WORLD, &own, &win);
    CHECK_EQ((MPI_Aint)own % 1048576, 0);
    *own = me;
    MPI_Win_fence(0, win);
    MPI_Get(&found, 1, MPI_INT, world_size() - 1, 0, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    CHECK_EQ(found, world_size() - 1);
    MPI_Info_free(&info);
    MPI_Win_get_info(win, &info);
    length = sizeof text;
    MPI_Info_get_string(info, "accumulate_ordering", &length, text, &found);
    CHECK_STR(text, "none");
    MPI_Win_free(&win);

    // Memory that one rank cannot have is an error on all.
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    size = me == world_size() - 1 ? (MPI_Aint)1 << 60 : 8;
    CHECK_ERROR(MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win),
                MPI_ERR_NO_MEM);
    return MPI_Finalize();
}
