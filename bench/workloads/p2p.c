/* Point-to-point. n counts doubles unless a workload says otherwise. */
#include "harness.h"

enum { WINDOW = 64 };

typedef int send_call(const void *, int, MPI_Datatype, int, int, MPI_Comm);

/* A round trip that sends back what arrived. */
static void echo(long n, send_call *send) {
    double *data = ramp(n, rank ? -1 : 0), trips = 0;
    TIMED {
        if (rank == 0)
            send(data, n, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
        MPI_Recv(data, n, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        touch(data, n);
        trips++;
        if (rank == 1) {
            data[0]++;
            send(data, n, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
        }
    }
    REQUIRE(data[0] == trips && is_ramp(data + 1, n - 1, 1));
    free(data);
}

static void pingpong(long n) { echo(n, MPI_Send); }
static void ssend(long n) { echo(n, MPI_Ssend); }

static void bsend(long n) {
    int size = 4 * (n * sizeof(double) + MPI_BSEND_OVERHEAD);
    void *arena = malloc(size);
    MPI_Buffer_attach(arena, size);
    echo(n, MPI_Bsend);
    MPI_Buffer_detach(&arena, &size);
    free(arena);
}

/* WINDOW messages one way, then an empty reply. */
static void stream(long n) {
    double *data = ramp(WINDOW * n, rank ? -1 : 0), *last = data + WINDOW * n - 1, round = 0;
    MPI_Request requests[WINDOW];
    MPI_Status statuses[WINDOW];
    TIMED {
        round++;
        if (rank == 0)
            *last = round;
        for (int i = 0; i < WINDOW; i++)
            if (rank == 0)
                MPI_Isend(data + i * n, n, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[i]);
            else
                MPI_Irecv(data + i * n, n, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[i]);
        MPI_Waitall(WINDOW, requests, statuses);
        REQUIRE(*last == round);
        if (rank == 0)
            MPI_Recv(NULL, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else
            MPI_Send(NULL, 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD);
    }
    REQUIRE(is_ramp(data, WINDOW * n - 1, 0));
    free(data);
}

/* Every rank passes what it last received on round a ring: a halo exchange's traffic. */
static void ring(long n) {
    double *out = ramp(n, rank), *in = ramp(n, -1);
    int right = (rank + 1) % ranks, left = (rank + ranks - 1) % ranks, origin = rank;
    TIMED {
        MPI_Sendrecv(out, n, MPI_DOUBLE, right, 0, in, n, MPI_DOUBLE, left, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        double *arrived = in;
        in = out, out = arrived;
        touch(out, n);
        origin = (origin + ranks - 1) % ranks;
        REQUIRE(out[0] == origin);
        in[0] = -1;
    }
    REQUIRE(is_ramp(out, n, origin));
    free(out), free(in);
}

/* Every rank sends to every other, one at a time, so that only the library's memory grows. */
static void exchange(long n) {
    double *out = ramp(n, rank), *in = ramp(n, -1);
    TIMED for (int shift = 1; shift < ranks; shift++) {
        int from = (rank + ranks - shift) % ranks;
        MPI_Sendrecv(out, n, MPI_DOUBLE, (rank + shift) % ranks, 0, in, n, MPI_DOUBLE, from, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        REQUIRE(in[0] == from && in[n - 1] == from + n - 1);
    }
    free(out), free(in);
}

/* n one-double messages with distinct tags, received in the opposite order. */
static void deep_queue(long n, int receives_first) {
    double *data = ramp(n, rank ? -1 : 0);
    MPI_Request *requests = malloc(n * sizeof *requests);
    MPI_Status *statuses = malloc(n * sizeof *statuses);
    TIMED {
        int early = rank == receives_first;
        if (rank == 1)
            data[n / 2] = -1;
        if (!early)
            MPI_Barrier(MPI_COMM_WORLD);
        for (int i = 0, j = n - 1; i < n; i++, j--)
            if (rank == 0)
                MPI_Isend(data + i, 1, MPI_DOUBLE, peer, i, MPI_COMM_WORLD, &requests[i]);
            else
                MPI_Irecv(data + j, 1, MPI_DOUBLE, peer, j, MPI_COMM_WORLD, &requests[i]);
        if (early)
            MPI_Barrier(MPI_COMM_WORLD);
        MPI_Waitall(n, requests, statuses);
        REQUIRE(data[n / 2] == n / 2);
    }
    REQUIRE(is_ramp(data, n, 0));
    free(data), free(requests), free(statuses);
}

static void posted(long n) { deep_queue(n, 1); }
static void unexpected(long n) { deep_queue(n, 0); }

const workload p2p_workloads[] = {
    {"pingpong", pingpong},     {"ssend", ssend},       {"bsend", bsend},
    {"stream", stream},         {"ring", ring},         {"posted", posted},
    {"unexpected", unexpected}, {"exchange", exchange}, {0}};
