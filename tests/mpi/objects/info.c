// mpi: ranks=2 one-host env=FERRY_INITIAL_ERRHANDLER=mpi_errors_return
// Info objects work before MPI_Init and after MPI_Finalize, and MPI_Alloc_mem follows its hint.
#include "check.h"
#include <stdint.h>

static void exercise(void) {
    MPI_Info info, copy;
    char text[MPI_MAX_INFO_VAL + 2] = "";
    int count, found, room = 4;
    MPI_Info_create(&info);
    MPI_Info_set(info, "first", "old");
    MPI_Info_set(info, "second", "2");
    MPI_Info_set(info, "first", "longer");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "first");
    MPI_Info_get_nkeys(copy, &count);
    CHECK_EQ(count, 2);
    MPI_Info_get_nthkey(info, 0, text);
    CHECK_STR(text, "second");
    MPI_Info_get_string(copy, "first", &room, text, &found);
    CHECK(found && room == 7);
    CHECK_STR(text, "lon");
    MPI_Info_get_string(info, "first", &room, text, &found);
    CHECK(!found && room == 7);

    CHECK_ERROR(MPI_Info_delete(info, "first"), MPI_ERR_INFO_NOKEY);
    CHECK_ERROR(MPI_Info_get_nthkey(info, 1, text), MPI_ERR_ARG);
    memset(text, 'x', sizeof text - 1);
    CHECK_ERROR(MPI_Info_set(info, text, "1"), MPI_ERR_INFO_KEY);
    CHECK_ERROR(MPI_Info_set(info, "long", text), MPI_ERR_INFO_VALUE);
    MPI_Info stale = info;
    MPI_Info_free(&info);
    MPI_Info_free(&copy);
    CHECK_ERROR(MPI_Info_get_nkeys(stale, &count), MPI_ERR_INFO);

    MPI_Info_get(MPI_INFO_ENV, "maxprocs", 9, text, &found);
    CHECK_STR(text, "2");
    info = MPI_INFO_ENV;
    CHECK_ERROR(MPI_Info_free(&info), MPI_ERR_INFO);
}

static void allocate(void) {
    MPI_Info info;
    char *block;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
    MPI_Alloc_mem(100, info, &block);
    MPI_Info_free(&info);
    CHECK_EQ((uintptr_t)block % 65536, 0);
    CHECK_ERROR(MPI_Free_mem(block + 1), MPI_ERR_BASE);
    CHECK_ERROR(MPI_Free_mem(block), MPI_SUCCESS);
    CHECK_ERROR(MPI_Alloc_mem(INTPTR_MAX, MPI_INFO_NULL, &block), MPI_ERR_NO_MEM);
}

int main(void) {
    exercise();
    MPI_Init(NULL, NULL);
    exercise();
    allocate();
    MPI_Finalize();
    exercise();
    return 0;
}
