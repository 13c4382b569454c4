/* Point-to-point by persistent and partitioned requests, wildcards, probes and long lists. */
#include "harness.h"

enum { PARTITIONS = 8 };

static void acknowledge(void) {
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, peer, 1 << 14, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, peer, 1 << 14, MPI_COMM_WORLD);
}

/* Both ranks exchange n doubles. */
static void persistent(long n) {
    double *out = ramp(n, rank), *in = ramp(n, -1);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Recv_init(in, n, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Send_init(out, n, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, &requests[1]);
    TIMED {
        touch(out, n);
        in[0] = -1;
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, statuses);
    }
    REQUIRE(is_ramp(in, n, peer));
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
    free(out), free(in);
}

/* PARTITIONS of n doubles one way, then an empty reply. */
static void partitioned(long n) {
    double *data = ramp(PARTITIONS * n, rank ? -1 : 0);
    MPI_Request request;
    if (rank == 0)
        MPI_Psend_init(data, PARTITIONS, n, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &request);
    else
        MPI_Precv_init(data, PARTITIONS, n, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &request);
    TIMED {
        if (rank == 1)
            data[0] = -1;
        MPI_Start(&request);
        for (int i = 0; rank == 0 && i < PARTITIONS; i++) {
            touch(data + i * n, n);
            MPI_Pready(i, request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        acknowledge();
    }
    REQUIRE(is_ramp(data, PARTITIONS * n, 0));
    MPI_Request_free(&request);
    free(data);
}

/* A round trip of n doubles whose receiver knows neither source nor tag. */
static void unknown_echo(long n, int probes) {
    double *data = ramp(n, rank ? -1 : 0);
    MPI_Status status;
    TIMED {
        if (rank == 0)
            MPI_Send(data, n, MPI_DOUBLE, peer, 5, MPI_COMM_WORLD);
        status.MPI_SOURCE = MPI_ANY_SOURCE, status.MPI_TAG = MPI_ANY_TAG;
        if (probes)
            MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        MPI_Recv(data, n, MPI_DOUBLE, status.MPI_SOURCE, status.MPI_TAG, MPI_COMM_WORLD, &status);
        touch(data, n);
        if (rank == 1)
            MPI_Send(data, n, MPI_DOUBLE, status.MPI_SOURCE, status.MPI_TAG, MPI_COMM_WORLD);
    }
    REQUIRE(status.MPI_TAG == 5 && is_ramp(data, n, 0));
    free(data);
}

static void wildcards(long n) { unknown_echo(n, 0); }
static void probe(long n) { unknown_echo(n, 1); }

/* n receives, completed one by one as their messages come in a scattered order. */
static void waitany(long n) {
    double *data = ramp(n, rank ? -1 : 0);
    MPI_Request *requests = malloc(n * sizeof *requests);
    TIMED {
        for (int i = 0; rank == 1 && i < n; i++)
            MPI_Irecv(data + i, 1, MPI_DOUBLE, peer, i, MPI_COMM_WORLD, &requests[i]);
        MPI_Barrier(MPI_COMM_WORLD);
        for (long i = 0; i < n; i++) {
            int which = i * 1000003 % n;
            if (rank == 0)
                MPI_Send(data + which, 1, MPI_DOUBLE, peer, which, MPI_COMM_WORLD);
            else
                MPI_Waitany(n, requests, &which, MPI_STATUS_IGNORE);
            REQUIRE(data[which] == which);
        }
    }
    free(data), free(requests);
}

const workload request_workloads[] = {{"persistent", persistent}, {"partitioned", partitioned},
                                      {"wildcards", wildcards},   {"probe", probe},
                                      {"waitany", waitany},       {0}};
