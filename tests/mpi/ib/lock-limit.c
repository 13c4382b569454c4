// mpi: ranks=2,4 verbs
// With 1 MiB of lockable memory, what cannot be registered is copied.
#include "limit.h"

enum { SIZE = 3 << 20 };

int main(void) {
    limit_locked_memory(1 << 20);
    MPI_Init(NULL, NULL);
    flood(32);
    char *memory = malloc(SIZE);
    long sends = counter("rdma_sends");
    MPI_Barrier(MPI_COMM_WORLD);
    pass(memory, SIZE, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(counter("rdma_sends") - sends >= SIZE / 8192);
    pass(memory, 100000, 2);

    MPI_Win window;
    MPI_Win_create(memory, SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    for (int round = 0; round < 2; round++) {
        static uint64_t out[10000];
        paint(out, sizeof out, round);
        MPI_Win_fence(0, window);
        MPI_Put(out, sizeof out, MPI_BYTE, world_rank() ^ 1, 0, sizeof out, MPI_BYTE, window);
        MPI_Win_fence(0, window);
        check_paint(memory, sizeof out, round);
    }
    MPI_Win_free(&window);
    return MPI_Finalize();
}
