// mpi: ranks=2 verbs
// Long messages go by RDMA, and never through a registration that has gone stale.
#include "device.h"

#include <sys/mman.h>
#include <sys/wait.h>

enum { HUGE = 20 << 20, SIZE = 256 << 10 };

static void *map(void *at) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED_NOREPLACE : 0);
    void *memory = mmap(at, SIZE, PROT_READ | PROT_WRITE, flags, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static void map_again(void *memory) { CHECK(munmap(memory, SIZE) == 0 && map(memory) == memory); }

static long pinned_kib(void) {
    char line[256];
    long value = -1;
    FILE *file = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, file) && sscanf(line, "VmPin: %ld", &value) != 1) {
    }
    fclose(file);
    return value;
}

static void beyond_the_devices_limit(void) {
    void *memory = malloc(HUGE + 8);
    long packets = counter("sent_pkts"), sends = counter("rdma_sends");
    MPI_Barrier(MPI_COMM_WORLD);
    pass(memory, HUGE + 8, 1);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(counter("sent_pkts") - packets >= HUGE / 4096);
    CHECK(counter("rdma_sends") - sends < 100);
    free(memory);
}

static void persistent(void *memory) {
    MPI_Request request;
    long before = pinned_kib();
    if (world_rank() == 0)
        MPI_Send_init(memory, SIZE, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Recv_init(memory, SIZE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    for (int round = 0; round < 3; round++) {
        paint(memory, SIZE, world_rank() == 0 ? round : 99);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check_paint(memory, SIZE, round);
        CHECK_EQ(pinned_kib() - before, SIZE >> 10);
    }
    // A program may free the buffer before the request.
    map_again(memory);
    pass(memory, SIZE, 7);
    MPI_Request_free(&request);
    CHECK_EQ(pinned_kib(), before);
}

static void allocated(void) {
    for (int round = 0; round < 2; round++) {
        char *memory;
        long before = pinned_kib();
        MPI_Alloc_mem(2 * SIZE, MPI_INFO_NULL, &memory);
        pass(memory, SIZE, round), pass(memory + SIZE, SIZE, round + 2);
        CHECK_EQ(pinned_kib() - before, 2 * SIZE >> 10);
        MPI_Free_mem(memory);
        CHECK_EQ(pinned_kib(), before);
    }
}

// The child sees pinned memory as it was, and the parent's copy is the one that is filled.
static void forked(void) {
    void *memory;
    CHECK(posix_memalign(&memory, 64, SIZE) == 0);
    MPI_Request request;
    paint(memory, SIZE, 5);
    if (world_rank() == 0)
        MPI_Send_init(memory, SIZE, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Recv_init(memory, SIZE, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    int gate[2], status;
    CHECK(pipe(gate) == 0);
    pid_t child = fork();
    if (child == 0) {
        close(gate[1]);
        CHECK(read(gate[0], &status, 1) == 0);
        check_paint(memory, SIZE, 5);
        _exit(0);
    }
    paint(memory, SIZE, 6 + world_rank());
    MPI_Start(&request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_paint(memory, SIZE, 6);
    close(gate[1]);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    MPI_Request_free(&request);
}

int main(void) {
    MPI_Init(NULL, NULL);
    beyond_the_devices_limit();
    void *memory = map(NULL);
    for (int round = 0; round < 3; round++) {
        pass(memory, SIZE, round);
        map_again(memory);
    }
    persistent(memory);
    allocated();
    forked();
    return MPI_Finalize();
}
