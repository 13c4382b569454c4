// Correct programs in hard conditions; the first argument names one.
#include "check.h"
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

// As many containers do.
static void forbid_cross_memory(void) {
    struct sock_filter program[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_writev, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    CHECK_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){5, program}), 0);
}

// The sender is late to wait, which tempts the receiver to fetch the data itself.
static void exchange(void) {
    enum { COUNT = 1 << 21 };
    static int out[COUNT], in[COUNT];
    int rank = world_rank(), size = world_size(), from = (rank + size - 1) % size;
    MPI_Request request;
    for (int i = 0; i < COUNT; i++)
        out[i] = i + rank;
    MPI_Isend(out, COUNT, MPI_INT, (rank + 1) % size, 0, WORLD, &request);
    usleep(rank == 0 ? 50000 : 0);
    MPI_Recv(in, COUNT, MPI_INT, from, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++)
        CHECK_EQ(in[i], i + from);
}

// The receiver keeps taking messages in, but wants none of them yet.
static void flood(void) {
    enum { COUNT = 100000 };
    static int data[1024];
    double until = MPI_Wtime() + 0.5;
    for (int found; world_rank() == 1 && MPI_Wtime() < until;)
        MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++) {
        data[0] = world_rank() == 0 ? i : -1;
        if (world_rank() == 0)
            MPI_Send(data, 1024, MPI_INT, 1, 0, WORLD);
        else
            MPI_Recv(data, 1024, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(data[0], i);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    CHECK(usage.ru_maxrss < 100 << 10);
}

// A rank that waits goes to sleep, which the kernel shows as its state.
static void idle(void) {
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 0, WORLD);
    char path[64], state = 'R';
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    for (int asleep = 0; world_rank() == 1 && asleep < 20; asleep = state == 'S' ? asleep + 1 : 0) {
        FILE *file = fopen(path, "r");
        CHECK(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1);
        fclose(file);
        usleep(1000);
    }
    MPI_Barrier(WORLD);
}

static void many_communicators(void) {
    enum { COUNT = 100000 };
    static MPI_Comm comms[COUNT];
    int sum = 1;
    for (int i = 0; i < COUNT; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comms[COUNT - 1]);
    CHECK_EQ(sum, world_size());
    for (int i = 0; i < COUNT; i++)
        MPI_Comm_free(&comms[i]);
}

// Nothing is written past the room, whether the receive or the message comes first.
static void truncation(void) {
    static int data[1 << 21];
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int round = 0; round < 4; round++) {
        int count = round < 2 ? 16 : 1 << 21, room = count / 2 - 1, is_early = round % 2;
        MPI_Request request;
        for (int i = 0; i < count; i++)
            data[i] = world_rank();
        if (world_rank() == 0) {
            MPI_Barrier(WORLD);
            MPI_Send(data, count, MPI_INT, 1, 0, WORLD);
            continue;
        }
        if (!is_early) {
            MPI_Barrier(WORLD);
            MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Irecv(data, room, MPI_INT, 0, 0, WORLD, &request);
        if (is_early)
            MPI_Barrier(WORLD);
        CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
        for (int i = 0; i < count; i++)
            CHECK_EQ(data[i], i >= room);
    }
}

int main(int argc, char **argv) {
#define WHEN(name) if (strcmp(argv[1], name) == 0)
    WHEN("no-cross-memory") { forbid_cross_memory(); }
    MPI_Init(&argc, &argv);
    WHEN("no-cross-memory") { exchange(); }
    WHEN("exchange") { exchange(); }
    WHEN("flood") { flood(); }
    WHEN("idle") { idle(); }
    WHEN("many-communicators") { many_communicators(); }
    WHEN("truncation") { truncation(); }
    return MPI_Finalize();
}
