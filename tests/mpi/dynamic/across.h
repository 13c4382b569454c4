// Checks that an intercommunicator works between every pair of its processes.
#ifndef ACROSS_H
#define ACROSS_H

#include "check.h"

static inline int size_of(MPI_Comm comm) {
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

static inline int rank_in(MPI_Comm comm) {
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline void check_across(MPI_Comm inter, int remote_size, int high) {
    enum { LONG = 100000 };
    int size, me = rank_in(inter), *out = malloc(2 * LONG * sizeof *out), *in = out + LONG;
    MPI_Comm_remote_size(inter, &size);
    CHECK_EQ(size, remote_size);
    for (int i = 0; i < LONG; i++)
        out[i] = me + i;
    for (int peer = 0; peer < size; peer++) {
        MPI_Sendrecv(out, LONG, MPI_INT, peer, 0, in, LONG, MPI_INT, peer, 0, inter,
                     MPI_STATUS_IGNORE);
        for (int i = 0; i < LONG; i++)
            CHECK_EQ(in[i], peer + i);
    }
    free(out);

    MPI_Comm merged;
    MPI_Intercomm_merge(inter, high, &merged);
    CHECK_EQ(rank_in(merged), me + (high ? size : 0));
    int sum = rank_in(merged), all = size + size_of(inter);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, merged);
    CHECK_EQ(sum, all * (all - 1) / 2);
    MPI_Comm_disconnect(&merged);
}

#endif
