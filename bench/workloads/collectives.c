/* Collectives on MPI_COMM_WORLD. n counts doubles per rank. One element of the result is
   spoilt before each call, so that an earlier call's result cannot pass for the last one's. */
#include "harness.h"
#include <unistd.h>

static int is_sum(const double *values, long n) {
    for (long i = 0; i < n; i++)
        if (values[i] != (double)ranks * i + ranks * (ranks - 1) / 2)
            return 0;
    return 1;
}

static void barrier(long n) {
    (void)n;
    TIMED MPI_Barrier(MPI_COMM_WORLD);
    if (rank == ranks - 1)
        usleep(20000);
    double entered = now(), last_entered;
    MPI_Barrier(MPI_COMM_WORLD);
    double left = now();
    MPI_Allreduce(&entered, &last_entered, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    REQUIRE(left >= last_entered);
}

/* The root moves on after each call, so successive calls cannot overlap. */
static void bcast(long n) {
    double *data = ramp(n, rank ? -1 : 0);
    int root = 0;
    TIMED {
        touch(data, n);
        if (rank != root)
            data[n - 1] = -1;
        MPI_Bcast(data, n, MPI_DOUBLE, root, MPI_COMM_WORLD);
        root = (root + 1) % ranks;
    }
    REQUIRE(is_ramp(data, n, 0));
    free(data);
}

static void reduce(long n) {
    double *in = ramp(n, rank), *out = ramp(n, -1);
    int root = 0;
    TIMED {
        touch(in, n);
        if (rank == root)
            out[n - 1] = -1;
        MPI_Reduce(in, out, n, MPI_DOUBLE, MPI_SUM, root, MPI_COMM_WORLD);
        root = (root + 1) % ranks;
    }
    REQUIRE(rank || is_sum(out, n));
    free(in), free(out);
}

static void allreduce(long n) {
    double *in = ramp(n, rank), *out = ramp(n, -1);
    TIMED {
        touch(in, n);
        out[n - 1] = -1;
        MPI_Allreduce(in, out, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    REQUIRE(is_sum(out, n));
    free(in), free(out);
}

static void iallreduce(long n) {
    double *in = ramp(n, rank), *out = ramp(n, -1);
    TIMED {
        MPI_Request request;
        touch(in, n);
        out[n - 1] = -1;
        MPI_Iallreduce(in, out, n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    REQUIRE(is_sum(out, n));
    free(in), free(out);
}

static void allgather(long n) {
    double *in = ramp(n, rank * n), *out = ramp(ranks * n, -1);
    TIMED {
        touch(in, n);
        out[peer * n] = -1;
        MPI_Allgather(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, MPI_COMM_WORLD);
    }
    REQUIRE(is_ramp(out, ranks * n, 0));
    free(in), free(out);
}

static void alltoall(long n) {
    double *in = ramp(ranks * n, rank), *out = ramp(ranks * n, -1);
    TIMED {
        touch(in, ranks * n);
        out[peer * n] = -1;
        MPI_Alltoall(in, n, MPI_DOUBLE, out, n, MPI_DOUBLE, MPI_COMM_WORLD);
    }
    for (int from = 0; from < ranks; from++)
        REQUIRE(is_ramp(out + from * n, n, from + rank * n));
    free(in), free(out);
}

const workload collective_workloads[] = {{"barrier", barrier},       {"bcast", bcast},
                                         {"reduce", reduce},         {"allreduce", allreduce},
                                         {"iallreduce", iallreduce}, {"allgather", allgather},
                                         {"alltoall", alltoall},     {0}};
