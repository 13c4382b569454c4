/* The collectives that collectives.c leaves out. n counts doubles per block. */
#include "harness.h"

/* Counts and displacements for one block of n for each rank. */
typedef struct {
    int *counts, *starts;
} layout;

static layout blocks_of(long n, int unit) {
    layout blocks = {malloc(ranks * sizeof(int)), malloc(ranks * sizeof(int))};
    for (int i = 0; i < ranks; i++)
        blocks.counts[i] = n, blocks.starts[i] = i * n * unit;
    return blocks;
}

static void release(layout blocks, double *in, double *out) {
    free(blocks.counts), free(blocks.starts), free(in), free(out);
}

/* The root moves on after each call, so successive calls cannot overlap. */
static void gathering(long n, int listed) {
    double *in = ramp(n, rank * n), *out = ramp(ranks * n, -1);
    layout blocks = blocks_of(n, 1);
    int root = 0;
    TIMED {
        touch(in, n);
        if (rank == root)
            out[0] = -1;
        if (listed)
            MPI_Gatherv(in, n, MPI_DOUBLE, out, blocks.counts, blocks.starts, MPI_DOUBLE, root,
                        MPI_COMM_WORLD);
        else
            MPI_Gather(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, root, MPI_COMM_WORLD);
        root = (root + 1) % ranks;
    }
    REQUIRE(rank || is_ramp(out, ranks * n, 0));
    release(blocks, in, out);
}

static void scattering(long n, int listed) {
    double *in = ramp(ranks * n, 0), *out = ramp(n, -1);
    layout blocks = blocks_of(n, 1);
    int root = 0;
    TIMED {
        if (rank == root)
            touch(in, ranks * n);
        out[0] = -1;
        if (listed)
            MPI_Scatterv(in, blocks.counts, blocks.starts, MPI_DOUBLE, out, n, MPI_DOUBLE, root,
                         MPI_COMM_WORLD);
        else
            MPI_Scatter(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, root, MPI_COMM_WORLD);
        root = (root + 1) % ranks;
    }
    REQUIRE(is_ramp(out, n, rank * n));
    release(blocks, in, out);
}

static void gather(long n) { gathering(n, 0); }
static void gatherv(long n) { gathering(n, 1); }
static void scatter(long n) { scattering(n, 0); }
static void scatterv(long n) { scattering(n, 1); }

static void scan(long n) {
    double *in = ramp(n, 0), *out = ramp(n, -1);
    TIMED {
        touch(in, n);
        out[n - 1] = -1;
        MPI_Scan(in, out, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    for (long i = 0; i < n; i++)
        REQUIRE(out[i] == (rank + 1.0) * i);
    free(in), free(out);
}

static void reduce_scatter(long n) {
    double *in = ramp(ranks * n, 0), *out = ramp(n, -1);
    TIMED {
        touch(in, ranks * n);
        out[0] = -1;
        MPI_Reduce_scatter_block(in, out, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    for (long i = 0; i < n; i++)
        REQUIRE(out[i] == (double)ranks * (rank * n + i));
    free(in), free(out);
}

static void allgatherv(long n) {
    double *in = ramp(n, rank * n), *out = ramp(ranks * n, -1);
    layout blocks = blocks_of(n, 1);
    TIMED {
        touch(in, n);
        out[0] = -1;
        MPI_Allgatherv(in, n, MPI_DOUBLE, out, blocks.counts, blocks.starts, MPI_DOUBLE,
                       MPI_COMM_WORLD);
    }
    REQUIRE(is_ramp(out, ranks * n, 0));
    release(blocks, in, out);
}

static void exchanging(long n, int typed) {
    double *in = ramp(ranks * n, rank), *out = ramp(ranks * n, -1);
    layout blocks = blocks_of(n, typed ? sizeof(double) : 1);
    MPI_Datatype types[ranks];
    for (int i = 0; i < ranks; i++)
        types[i] = MPI_DOUBLE;
    TIMED {
        touch(in, ranks * n);
        out[0] = -1;
        if (typed)
            MPI_Alltoallw(in, blocks.counts, blocks.starts, types, out, blocks.counts,
                          blocks.starts, types, MPI_COMM_WORLD);
        else
            MPI_Alltoallv(in, blocks.counts, blocks.starts, MPI_DOUBLE, out, blocks.counts,
                          blocks.starts, MPI_DOUBLE, MPI_COMM_WORLD);
    }
    for (int from = 0; from < ranks; from++)
        REQUIRE(is_ramp(out + from * n, n, from + rank * n));
    release(blocks, in, out);
}

static void alltoallv(long n) { exchanging(n, 0); }
static void alltoallw(long n) { exchanging(n, 1); }

/* Each rank of a ring gives a block to both of its neighbours. */
static void neighbours(long n) {
    double *in = ramp(n, rank), *out = ramp(2 * n, -1);
    MPI_Comm ring;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &(int){1}, 0, &ring);
    TIMED {
        touch(in, n);
        out[0] = -1;
        MPI_Neighbor_allgather(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, ring);
    }
    REQUIRE(is_ramp(out, n, (rank + ranks - 1) % ranks) && is_ramp(out + n, n, (rank + 1) % ranks));
    MPI_Comm_free(&ring);
    free(in), free(out);
}

static void allreduce_init(long n) {
    double *in = ramp(n, 0), *out = ramp(n, -1);
    MPI_Request request;
    MPI_Allreduce_init(in, out, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    TIMED {
        touch(in, n);
        out[n - 1] = -1;
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    for (long i = 0; i < n; i++)
        REQUIRE(out[i] == (double)ranks * i);
    MPI_Request_free(&request);
    free(in), free(out);
}

const workload more_collective_workloads[] = {{"gather", gather},
                                              {"gatherv", gatherv},
                                              {"scatter", scatter},
                                              {"scatterv", scatterv},
                                              {"scan", scan},
                                              {"reduce_scatter", reduce_scatter},
                                              {"allgatherv", allgatherv},
                                              {"alltoallv", alltoallv},
                                              {"alltoallw", alltoallw},
                                              {"neighbours", neighbours},
                                              {"allreduce_init", allreduce_init},
                                              {0}};
