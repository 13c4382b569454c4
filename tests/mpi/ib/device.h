// The device's own counters, and messages whose every byte is checked.
#include "check.h"

#include <stdint.h>
#include <unistd.h>

// All ranks of a test share the one device, so this counts for all of them.
static inline long counter(const char *name) {
    char path[128];
    long value = -1;
    snprintf(path, sizeof path, "/sys/class/infiniband/rxe0/ports/1/hw_counters/%s", name);
    usleep(25000); // The kernel keeps the counters for 10 ms, which it rounds up.
    FILE *file = fopen(path, "r");
    CHECK(file && fscanf(file, "%ld", &value) == 1);
    fclose(file);
    return value;
}

// Waits for a process's first thread to be in a state, as `ps` writes it.
static inline void await_state(int pid, char wanted) {
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    while (usleep(10000), state != wanted) {
        FILE *file = fopen(path, "r");
        CHECK(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1);
        fclose(file);
    }
}

static inline void paint(void *memory, size_t bytes, uint64_t seed) {
    uint64_t *words = memory;
    for (size_t i = 0; i < bytes / 8; i++)
        words[i] = (seed + i) * 0x9e3779b97f4a7c15;
}

static inline void check_paint(const void *memory, size_t bytes, uint64_t seed) {
    const uint64_t *words = memory;
    for (size_t i = 0; i < bytes / 8; i++)
        if (words[i] != (seed + i) * 0x9e3779b97f4a7c15)
            FAIL("word %zu of %zu bytes with seed %llu is wrong", i, bytes,
                 (unsigned long long)seed);
}

// Rank 0 sends, and rank 1 checks.
static inline void pass(void *memory, size_t bytes, uint64_t seed) {
    if (world_rank() == 0) {
        paint(memory, bytes, seed);
        MPI_Send(memory, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    } else if (world_rank() == 1) {
        MPI_Recv(memory, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        check_paint(memory, bytes, seed);
    }
}

// Each rank sends `count` messages of mixed lengths to each other one before it receives any.
static inline void flood(int count) {
    static const int lengths[] = {8, 0, 24, 512, 8, 520, 8, 8, 9000, 8, 200, 8, 32768, 8, 8, 8};
    enum { SORTS = sizeof lengths / sizeof *lengths, LONGEST = 32768 };
    int me = world_rank(), size = world_size(), sent = 0;
    MPI_Request *requests = malloc(size * count * sizeof *requests);
    uint64_t *out = malloc(LONGEST + 8 * count), *in = malloc(LONGEST);
    paint(out, LONGEST + 8 * count, me);
    for (int i = 0; i < count; i++)
        for (int to = 0; to < size; to++)
            if (to != me)
                MPI_Isend(out + i, lengths[i % SORTS], MPI_BYTE, to, i, MPI_COMM_WORLD,
                          &requests[sent++]);
    int *next = calloc(size, sizeof *next);
    for (int i = 0; i < sent; i++) {
        MPI_Status status;
        MPI_Recv(in, LONGEST, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        CHECK_EQ(status.MPI_TAG, next[status.MPI_SOURCE]++);
        check_paint(in, lengths[status.MPI_TAG % SORTS], status.MPI_SOURCE + status.MPI_TAG);
    }
    for (int i = 0; i < sent; i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    free(requests), free(out), free(in), free(next);
}
