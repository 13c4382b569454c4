/* Usage: workloads [--threads] NAME:N...
   Prints "NAME:N SECONDS_PER_ITERATION HOP_BEFORE HOP_AFTER" for each; see clock.h. */
#include "harness.h"
#include <stdio.h>

enum { BATCHES = 5 };
static const double BATCH_SECONDS = 0.012;

int rank, ranks, peer;
long remaining;
char *program;

static long batch_length;
static double batch_start, per_iteration[BATCHES];
static int batches_done;

static int start_batch(void) {
    remaining = batch_length;
    MPI_Barrier(MPI_COMM_WORLD);
    batch_start = now();
    return 1;
}

int first_batch(void) {
    batch_length = 1;
    batches_done = -1; /* the first batch is always a warm-up */
    return start_batch();
}

/* Batches double until one is long enough; the slowest rank's time counts. */
int next_batch(void) {
    double seconds = now() - batch_start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (batches_done < 0) {
        batches_done = 0;
    } else if (seconds < BATCH_SECONDS) {
        batch_length *= 2;
        batches_done = 0;
    } else {
        per_iteration[batches_done++] = seconds / batch_length;
    }
    return batches_done < BATCHES && start_batch();
}

void wrong_result(const char *condition, const char *name) {
    fprintf(stderr, "%s: wrong result on rank %d: %s\n", name, rank, condition);
    MPI_Abort(MPI_COMM_WORLD, 3);
}

double *ramp(long n, double base) {
    double *values = malloc((n + 1) * sizeof *values);
    for (long i = 0; i < n; i++)
        values[i] = base + i;
    return values;
}

int is_ramp(const double *values, long n, double base) {
    for (long i = 0; i < n; i++)
        if (values[i] != base + i)
            return 0;
    return 1;
}

void touch(double *values, long n) {
    volatile double *each = values;
    for (long i = 0; i < n; i += 8)
        each[i] = each[i];
}

static const workload *find(const char *name) {
    const workload *tables[] = {p2p_workloads,    datatype_workloads,        collective_workloads,
                                rma_workloads,    object_workloads,          io_workloads,
                                thread_workloads, more_collective_workloads, request_workloads,
                                spawn_workloads,  fortran_workloads,         memory_workloads};
    for (size_t t = 0; t < sizeof tables / sizeof *tables; t++)
        for (const workload *w = tables[t]; w && w->name; w++)
            if (!strcmp(w->name, name))
                return w;
    return NULL;
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

int main(int argc, char **argv) {
    int threads = argc > 1 && !strcmp(argv[1], "--threads"), provided;
    MPI_Init_thread(&argc, &argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    REQUIRE(!threads || provided == MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    peer = rank ^ 1;
    program = argv[0];
    if (argc > 1 && !strcmp(argv[1], "--child"))
        return be_child();
    for (int i = 1 + threads; i < argc; i++) {
        char name[64];
        long n;
        REQUIRE(sscanf(argv[i], "%63[^:]:%ld", name, &n) == 2 && find(name));
        double before = hop(rank, ranks);
        find(name)->run(n);
        qsort(per_iteration, BATCHES, sizeof(double), ascending);
        MPI_Barrier(MPI_COMM_WORLD); /* every rank's checks have passed */
        double after = hop(rank, ranks);
        if (rank == 0)
            printf("%s %.4e %.2e %.2e\n", argv[i], per_iteration[BATCHES / 2], before, after);
        fflush(stdout);
    }
    return MPI_Finalize();
}
