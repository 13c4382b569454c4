/* What this machine can do with no MPI in the way: two pinned processes and shared memory.
   Prints the time of the `pingpong`, `ring` and `stream` workloads for each way of moving bytes.
   These are the best ways found so far, not a proof that none is faster.
   Build and run: cc -O2 -mavx2 floor.c -o /tmp/floor && /tmp/floor */
#define _GNU_SOURCE
#include <immintrin.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { RING_LINES = 256, STAGE = 1 << 20, LARGEST = 32 << 20 };

typedef struct {
    _Alignas(128) atomic_long value;
} counter;
typedef struct {
    _Alignas(64) atomic_long sequence;
    char payload[56];
} line;

static struct {
    counter arrived[2], filled[2], drained[2];
    line both_ways, ring[2][RING_LINES];
    pid_t pid[2];
    _Alignas(4096) char stage[2][STAGE];
    char heap[2][LARGEST];
} * shared;

static int me, you;
static char *data; /* private memory, at one address in both processes */

static void await(atomic_long *word, long value) {
    while (atomic_load_explicit(word, memory_order_acquire) < value) {
    }
}
static void publish(atomic_long *word, long value) {
    atomic_store_explicit(word, value, memory_order_release);
}

static void meet(void) {
    static long meetings;
    publish(&shared->arrived[me].value, ++meetings);
    await(&shared->arrived[you].value, meetings);
}

/* The reply is written into the cache line that brought the message. */
static void one_line(int sending, long bytes) {
    static long sequence;
    if (sending)
        memcpy(shared->both_ways.payload, data, bytes),
            publish(&shared->both_ways.sequence, ++sequence);
    else
        await(&shared->both_ways.sequence, ++sequence),
            memcpy(data, shared->both_ways.payload, bytes);
}

/* A ring per direction; each line carries its own ready flag. */
static void flagged_lines(int sending, long bytes) {
    static long position[2];
    for (long done = 0; done < bytes; done += 56) {
        long sequence = ++position[sending];
        line *next = &shared->ring[sending ? me : you][sequence % RING_LINES];
        if (sending)
            memcpy(next->payload, data + done, 56), publish(&next->sequence, sequence);
        else
            await(&next->sequence, sequence), memcpy(data + done, next->payload, 56);
    }
}

typedef void copier(char *to, const char *from, long bytes);

static void libc_copy(char *to, const char *from, long bytes) { memcpy(to, from, bytes); }

static void vector_copy(char *to, const char *from, long bytes) {
    for (long i = 0; i < bytes; i += 32) {
        __m256i lane = _mm256_loadu_si256((const __m256i *)(from + i));
        __asm__("" : "+x"(lane)); /* keeps the loop from becoming a call to memcpy */
        _mm256_storeu_si256((__m256i *)(to + i), lane);
    }
}

static void streaming_copy(char *to, const char *from, long bytes) {
    for (long i = 0; i < bytes; i += 32)
        _mm256_stream_si256((__m256i *)(to + i), _mm256_loadu_si256((const __m256i *)(from + i)));
    _mm_sfence();
}

/* Two copies through a staging ring, overlapped chunk by chunk. */
static void pipeline(int sending, long bytes, copier *in, copier *out) {
    static long position[2];
    long chunk = bytes <= 4096 ? bytes : bytes == 65536 ? 16384 : 32768;
    for (long done = 0; done < bytes; done += chunk) {
        long start = (position[sending] + chunk - 1) / chunk * chunk,
             end = position[sending] = start + chunk;
        if (sending) {
            await(&shared->drained[you].value, end - STAGE);
            in(shared->stage[me] + start % STAGE, data + done, chunk);
            publish(&shared->filled[me].value, end);
        } else {
            await(&shared->filled[you].value, end);
            out(data + done, shared->stage[you] + start % STAGE, chunk);
            if (end % 32768 == 0)
                publish(&shared->drained[me].value, end);
        }
    }
}

static void staged_libc(int sending, long bytes) { pipeline(sending, bytes, libc_copy, libc_copy); }
static void staged_vector(int sending, long bytes) {
    pipeline(sending, bytes, vector_copy, vector_copy);
}
static void staged_streaming(int sending, long bytes) {
    pipeline(sending, bytes, streaming_copy, vector_copy);
}

static void cross_copy(int writing, long offset, long bytes) {
    struct iovec range = {data + offset, bytes};
    ssize_t moved =
        (writing ? process_vm_writev : process_vm_readv)(shared->pid[you], &range, 1, &range, 1, 0);
    if (moved != bytes)
        perror("cross-memory attach"), exit(1);
}

/* One copy through the kernel, by the receiver alone or half each. */
static void cma_reader(int sending, long bytes) {
    meet();
    if (!sending)
        cross_copy(0, 0, bytes);
    meet();
}

static void cma_both(int sending, long bytes) {
    meet();
    cross_copy(sending, sending * bytes / 2, bytes / 2);
    meet();
}

/* One copy: both buffers are mapped in both processes, and each copies half. */
static void mapped_both(int sending, long bytes) {
    int from = sending ? me : you;
    meet();
    memcpy(shared->heap[!from] + sending * bytes / 2, shared->heap[from] + sending * bytes / 2,
           bytes / 2);
    meet();
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static void touch(volatile char *bytes, long n) {
    for (long i = 0; i < n; i += 64)
        bytes[i] = bytes[i];
}

static void pingpong(const char *way, void (*move)(int, long), long bytes) {
    volatile char *mine = move == mapped_both ? shared->heap[me] : data;
    long trips = 2 + 40000000 / (bytes + 4000);
    double best = 1e9;
    for (int batch = 0; batch < 5; batch++) {
        meet();
        double start = now();
        for (long leg = 0; leg < 2 * trips; leg++) {
            move(leg % 2 == me, bytes);
            if (leg % 2 != me)
                touch(mine, bytes);
        }
        double each = (now() - start) / trips;
        if (each < best)
            best = each;
    }
    if (me == 0)
        printf("pingpong:%-8ld %-16s %10.3f us\n", bytes / 8, way, best * 1e6);
}

static void stream(void) {
    double start = now();
    for (int window = 0; window < 50000; window++) {
        for (int i = 0; i < 64; i++)
            flagged_lines(me == 0, 8);
        flagged_lines(me == 1, 8);
    }
    if (me == 0)
        printf("stream:1          flagged_lines    %10.3f us\n", (now() - start) / 50000 * 1e6);
}

/* `ring:131072`, in which both send at once, and `stream:16384`, in which one sends 8 MiB. */
static void long_rows(const char *way, void (*move)(int, long)) {
    enum { CHUNK = 32 << 10, RING = 1 << 20, ROUNDS = 60 };
    char *heap = data;
    for (int is_ring = 0; is_ring < 2; is_ring++) {
        double best = 1e9;
        for (int round = 0; round < ROUNDS; round++) {
            char *out = heap + round % 2 * RING, *in = heap + (round + 1) % 2 * RING;
            meet();
            double start = now();
            for (long done = 0; is_ring && done < RING + CHUNK; done += CHUNK) {
                if (done < RING)
                    data = out + done, move(1, CHUNK);
                if (done > 0)
                    data = in + done - CHUNK, move(0, CHUNK);
            }
            data = heap;
            is_ring ? touch(in, RING) : move(me == 0, 8 << 20);
            meet();
            double taken = now() - start;
            best = taken < best ? taken : best;
        }
        if (me == 0)
            printf("%-17s %-16s %10.3f us\n", is_ring ? "ring:131072" : "stream:16384", way,
                   best * 1e6);
    }
}

#define TIME(way, bytes) pingpong(#way, way, bytes)

int main(void) {
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    data = malloc(LARGEST);
    me = fork() == 0, you = !me;
    if (me)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    shared->pid[me] = getpid();
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(me, &core);
    sched_setaffinity(0, sizeof core, &core);
    memset(data, 1, LARGEST);
    TIME(one_line, 8), TIME(flagged_lines, 8);
    stream();
    long_rows("staged_vector", staged_vector), long_rows("staged_streaming", staged_streaming);
    TIME(flagged_lines, 256);
    for (const long *bytes = (long[]){256, 4096, 65536, 1 << 20, LARGEST, 0}; *bytes; bytes++) {
        TIME(staged_libc, *bytes), TIME(staged_vector, *bytes), TIME(staged_streaming, *bytes);
        if (*bytes > 4096)
            TIME(cma_reader, *bytes), TIME(cma_both, *bytes), TIME(mapped_both, *bytes);
    }
    if (me == 0)
        wait(NULL);
}
