// One window of each flavour, so that a test covers every path.
#include "check.h"

typedef enum { ALLOCATED, FROM_ALLOC_MEM, FROM_MALLOC, ATTACHED, MEMORIES } memory;

typedef struct {
    MPI_Win win;
    memory memory;
    int *own;
    MPI_Aint *addresses;
} window;

// A window of `count` zeros on each rank.
static inline window open_window(memory memory, int count) {
    window w = {.memory = memory, .addresses = calloc(world_size(), sizeof(MPI_Aint))};
    MPI_Aint size = count * sizeof(int), address;
    if (memory == FROM_ALLOC_MEM)
        MPI_Alloc_mem(size, MPI_INFO_NULL, &w.own);
    else if (memory != ALLOCATED)
        w.own = malloc(size);
    if (memory == ALLOCATED) {
        MPI_Win_allocate(size, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &w.own, &w.win);
    } else if (memory == ATTACHED) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &w.win);
        MPI_Win_attach(w.win, w.own, size);
    } else {
        MPI_Win_create(w.own, size, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &w.win);
    }
    memset(w.own, 0, size);
    MPI_Get_address(w.own, &address);
    MPI_Allgather(&address, 1, MPI_AINT, w.addresses, 1, MPI_AINT, MPI_COMM_WORLD);
    return w;
}

// The displacement of a rank's int.
static inline MPI_Aint at(window w, int rank, int index) {
    return w.memory == ATTACHED ? w.addresses[rank] + index * (MPI_Aint)sizeof(int) : index;
}

static inline void close_window(window w) {
    CHECK_EQ(MPI_Win_free(&w.win), MPI_SUCCESS);
    CHECK(w.win == MPI_WIN_NULL);
    if (w.memory == FROM_ALLOC_MEM)
        MPI_Free_mem(w.own);
    else if (w.memory != ALLOCATED)
        free(w.own);
    free(w.addresses);
}
