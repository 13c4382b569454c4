/* What this machine can do for the `pack_*` and `send_*` workloads with no MPI in the way: loops
   written for one layout each, and two pinned processes with a staging ring. Prints the best of
   ordinary and streaming stores, with the median of five batches.
   Build and run: cc -O2 -mavx2 floor-datatypes.c -o /tmp/floor && /tmp/floor */
#define _GNU_SOURCE
#include <immintrin.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { SLOTS = 8, SLOT = 16 << 10, MOST = 4096 };

typedef struct {
    _Alignas(128) atomic_long value;
} counter;

static struct {
    counter arrived[2], filled[2], drained[2];
    _Alignas(4096) double stage[2][SLOTS][SLOT];
} * shared;

static int me, you, streaming;
static long n;
static int chosen[MOST], lengths[MOST], starts[MOST];

/* Moves rows first..last of a layout between `grid` and `packed`, and returns the doubles moved. */
typedef long mover(double *grid, double *packed, long first, long last);

static inline void move(double *grid, double *packed, size_t doubles, int packing) {
    memcpy(packing ? packed : grid, packing ? grid : packed, doubles * sizeof(double));
}

static inline long strided(double *grid, double *packed, long first, long last, int packing) {
#pragma GCC unroll 8
    for (long i = first; i < last; i++)
        move(grid + 2 * i, packed + i - first, 1, packing);
    return last - first;
}

static inline long face(double *grid, double *packed, long first, long last, int packing) {
#pragma GCC unroll 4
    for (long i = first; i < last; i++)
        move(grid + i * n + 1, packed + 3 * (i - first), 3, packing);
    return 3 * (last - first);
}

static inline void tile(const double *from, double *to) {
    __m256d a = _mm256_loadu_pd(from), b = _mm256_loadu_pd(from + n);
    __m256d c = _mm256_loadu_pd(from + 2 * n), d = _mm256_loadu_pd(from + 3 * n);
    __m256d p = _mm256_unpacklo_pd(a, b), q = _mm256_unpackhi_pd(a, b);
    __m256d r = _mm256_unpacklo_pd(c, d), s = _mm256_unpackhi_pd(c, d);
    _mm256_storeu_pd(to, _mm256_permute2f128_pd(p, r, 0x20));
    _mm256_storeu_pd(to + n, _mm256_permute2f128_pd(q, s, 0x20));
    _mm256_storeu_pd(to + 2 * n, _mm256_permute2f128_pd(p, r, 0x31));
    _mm256_storeu_pd(to + 3 * n, _mm256_permute2f128_pd(q, s, 0x31));
}

/* A row is 32 columns, and n is a multiple of that. */
static inline long transpose(double *grid, double *packed, long first, long last, int packing) {
    for (long band = first; band < last; band++)
        for (long row = 0; row < n; row += 8)
            for (long column = 0; column < 32; column += 4)
                for (long half = row; half < row + 8; half += 4) {
                    double *there = grid + half * n + 32 * band + column;
                    double *here = packed + (32 * (band - first) + column) * n + half;
                    tile(packing ? there : here, packing ? here : there);
                }
    return 32 * n * (last - first);
}

static inline long particles(double *grid, double *packed, long first, long last, int packing) {
    for (long i = first; i < last; i++) {
        move(grid + 8 * chosen[i], packed + 4 * (i - first), 3, packing);
        move(grid + 8 * chosen[i] + 6, packed + 4 * (i - first) + 3, 1, packing);
    }
    return 4 * (last - first);
}

/* Five clamped moves, so that no branch depends on a length. */
static inline long ragged(double *grid, double *packed, long first, long last, int packing) {
    long done = 0;
    for (long i = first; i < last; done += lengths[i++])
#pragma GCC unroll 5
        for (int k = 0; k < 5; k++) {
            int at = packing || k < lengths[i] ? k : 0;
            move(grid + starts[i] + at, packed + done + at, 1, packing);
        }
    return done;
}

#define BOTH_WAYS(name)                                                                            \
    static long pack_##name(double *g, double *p, long a, long b) { return name(g, p, a, b, 1); }  \
    static long unpack_##name(double *g, double *p, long a, long b) { return name(g, p, a, b, 0); }
BOTH_WAYS(strided);
BOTH_WAYS(face);
BOTH_WAYS(transpose);
BOTH_WAYS(particles);
BOTH_WAYS(ragged);

typedef struct {
    const char *name;
    long n, rows, rows_per_piece;
    mover *pack, *unpack;
} layout;

static double *from, *to, *plain;
static _Alignas(64) double bounce[SLOT];
static long piece_doubles[MOST];

static void await(counter *word, long value) {
    while (atomic_load_explicit(&word->value, memory_order_acquire) < value)
        _mm_pause();
}

static void publish(counter *word, long value) {
    atomic_store_explicit(&word->value, value, memory_order_release);
}

static void meet(void) {
    static long meetings;
    publish(&shared->arrived[me], ++meetings);
    await(&shared->arrived[you], meetings);
}

static void copy(double *out, const double *in, long doubles, int past_cache) {
    for (long i = 0; i < doubles; i += 4) {
        __m256d lane = _mm256_loadu_pd(in + i);
        __asm__("" : "+x"(lane)); /* keeps the loop from becoming a call to memcpy */
        past_cache ? _mm256_stream_pd(out + i, lane) : _mm256_storeu_pd(out + i, lane);
    }
    if (past_cache)
        _mm_sfence();
}

/* Process 0 has the layout and process 1 a plain array. */
static void transfer(const layout *l, int sending) {
    static long position[2];
    for (long row = 0, piece = 0, done = 0; row < l->rows; row += l->rows_per_piece, piece++) {
        long end = row + l->rows_per_piece < l->rows ? row + l->rows_per_piece : l->rows;
        long number = ++position[sending], doubles = piece_doubles[piece];
        double *slot = shared->stage[sending ? me : you][number % SLOTS];
        if (sending) {
            if (number % (SLOTS / 2) == 0)
                await(&shared->drained[you], number - SLOTS / 2);
            if (me == 0)
                l->pack(from, streaming ? bounce : slot, row, end);
            if (me == 1 || streaming)
                copy(slot, me ? plain + done : bounce, doubles, streaming);
            publish(&shared->filled[me], number);
        } else {
            await(&shared->filled[you], number);
            me ? copy(plain + done, slot, doubles, 0) : (void)l->unpack(to, slot, row, end);
            publish(&shared->drained[me], number);
        }
        done += doubles;
    }
}

static void round_trip(const layout *l, long doubles) {
    transfer(l, me == 0);
    volatile double *each = plain;
    for (long i = 0; me && i < doubles; i += 8)
        each[i] = each[i];
    transfer(l, me == 1);
}

static void pack_and_unpack(const layout *l, long doubles) {
    (void)doubles;
    if (me == 0)
        l->pack(from, plain, 0, l->rows), l->unpack(to, plain, 0, l->rows);
}

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const char *verb, void (*once)(const layout *, long), layout l) {
    long doubles = 0;
    double best = INFINITY, batches[5];
    n = l.n;
    for (long row = 0, piece = 0; row < l.rows; row += l.rows_per_piece, piece++) {
        long end = row + l.rows_per_piece < l.rows ? row + l.rows_per_piece : l.rows;
        doubles += piece_doubles[piece] = l.pack(from, bounce, row, end);
    }
    long repeats = 8000000 / (doubles + 1000);
    for (streaming = 0; streaming < 2; streaming++) {
        for (int batch = 0; batch < 5; batch++) {
            meet();
            double start = now();
            for (long i = 0; i < repeats; i++)
                once(&l, doubles);
            batches[batch] = (now() - start) / repeats;
        }
        qsort(batches, 5, sizeof *batches, ascending);
        if (batches[2] < best)
            best = batches[2];
    }
    if (me == 0)
        printf("%s_%s:%ld %.3f us\n", verb, l.name, l.n, best * 1e6);
}

#define LAYOUT(name, ...)                                                                          \
    (layout) { #name, __VA_ARGS__, pack_##name, unpack_##name }

int main(void) {
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    me = fork() == 0, you = !me;
    if (me)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(me, &core);
    sched_setaffinity(0, sizeof core, &core);
    double **arrays[] = {&from, &to, &plain};
    for (int i = 0; i < 3; i++)
        *arrays[i] = memset(malloc(8 << 20), 1, 8 << 20);
    for (long i = 0; i < MOST; i++) {
        chosen[i] = 4 * i + (i * 2654435761u >> 13) % 4;
        lengths[i] = 1 + (i * 2654435761u >> 11) % 5;
        starts[i] = 8 * i + i % 3;
    }
    measure("pack", pack_and_unpack, LAYOUT(strided, 16384, 16384, 4096));
    measure("send", round_trip, LAYOUT(strided, 64, 64, 64));
    measure("send", round_trip, LAYOUT(strided, 65536, 65536, 4096));
    layout others[] = {LAYOUT(face, 96, 96 * 96, 1024), LAYOUT(transpose, 512, 16, 1),
                       LAYOUT(particles, MOST, MOST, 512), LAYOUT(ragged, MOST, MOST, 512)};
    for (int i = 0; i < 4; i++) {
        measure("pack", pack_and_unpack, others[i]);
        measure("send", round_trip, others[i]);
    }
    if (me == 0)
        wait(NULL);
}
