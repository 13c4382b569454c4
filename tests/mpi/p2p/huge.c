// mpi: ranks=2 heavy seconds=120
// One message of more than 4 GiB between two ranks, in little memory.
#define _GNU_SOURCE
#include "check.h"
#include <sys/mman.h>
#include <unistd.h>

enum { TILE = 16 << 20, TILES = 257 };

// Every tile but the last is the same memory.
static char *tiled(void) {
    int file = memfd_create("tiles", 0);
    CHECK(file >= 0 && ftruncate(file, TILE) == 0);
    char *start = mmap(NULL, (size_t)TILES * TILE, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(start != MAP_FAILED);
    for (size_t i = 0; i < TILES - 1; i++)
        CHECK(mmap(start + i * TILE, TILE, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != MAP_FAILED);
    return start;
}

int main(void) {
    MPI_Init(NULL, NULL);
    int rank = world_rank();
    MPI_Count bytes = (MPI_Count)TILES * TILE - 3, count;
    MPI_Status status;
    char *data = tiled(), *last = data + (size_t)(TILES - 1) * TILE;
    if (rank == 0) {
        memset(data, 'a', TILE), memset(last, 'z', TILE);
        MPI_Send_c(data, bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    } else if (rank == 1) {
        MPI_Probe(0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count_c(&status, MPI_CHAR, &count);
        CHECK(count == bytes);
        MPI_Recv_c(data, bytes + 3, MPI_CHAR, 0, 0, MPI_COMM_WORLD, &status);
        MPI_Get_count_c(&status, MPI_CHAR, &count);
        CHECK(count == bytes);
        for (int i = 0; i < TILE; i++)
            CHECK(data[i] == 'a' && last[i] == (i < TILE - 3 ? 'z' : 0));
    }
    return MPI_Finalize();
}
