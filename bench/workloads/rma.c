/* One-sided calls on a window of n doubles, each rank aiming at its peer. */
#include "harness.h"

typedef enum { PUT, GET, ACCUMULATE, FETCH_AND_OP } operation;

static void passive(long n, operation op, int own_memory) {
    double *local = ramp(n, 1), *memory = own_memory ? ramp(n, 0) : NULL, calls = 0, fetched = 0;
    MPI_Win win;
    if (own_memory)
        MPI_Win_create(memory, n * 8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    else
        MPI_Win_allocate(n * 8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
    for (long i = 0; i < n; i++)
        memory[i] = op == GET ? i + 2 : 0;
    MPI_Win_lock_all(0, win);
    MPI_Win_sync(win);
    TIMED {
        if (op == PUT || op == GET)
            local[0] = calls + 1;
        if (op == PUT)
            MPI_Put(local, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, win);
        if (op == GET)
            MPI_Get(local, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, win);
        if (op == ACCUMULATE)
            MPI_Accumulate(local, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, MPI_SUM, win);
        if (op == FETCH_AND_OP)
            MPI_Fetch_and_op(&(double){1}, &fetched, MPI_DOUBLE, peer, 0, MPI_SUM, win);
        MPI_Win_flush(peer, win);
        calls++;
    }
    MPI_Win_sync(win);
    if (op == PUT)
        REQUIRE(memory[0] == calls && is_ramp(memory + 1, n - 1, 2));
    if (op == GET)
        REQUIRE(is_ramp(local, n, 2));
    if (op == ACCUMULATE)
        REQUIRE(memory[n - 1] == calls * n);
    if (op == FETCH_AND_OP)
        REQUIRE(memory[0] == calls && fetched == calls - 1);
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    free(local);
    if (own_memory)
        free(memory);
}

static void put(long n) { passive(n, PUT, 0); }
static void get(long n) { passive(n, GET, 0); }
static void accumulate(long n) { passive(n, ACCUMULATE, 0); }
static void fetch_and_op(long n) { passive(n, FETCH_AND_OP, 0); }
static void put_created(long n) { passive(n, PUT, 1); }
static void accumulate_created(long n) { passive(n, ACCUMULATE, 1); }

static void fence(long n) {
    double *local = ramp(n, 0), *memory = ramp(n, -1), calls = 0;
    MPI_Win win;
    MPI_Win_create(memory, n * 8, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    TIMED {
        local[0] = ++calls;
        MPI_Put(local, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, win);
        MPI_Win_fence(0, win);
    }
    REQUIRE(memory[0] == calls && is_ramp(memory + 1, n - 1, 1));
    MPI_Win_free(&win);
    free(local), free(memory);
}

const workload rma_workloads[] = {{"put", put},
                                  {"get", get},
                                  {"accumulate", accumulate},
                                  {"fetch_and_op", fetch_and_op},
                                  {"put_created", put_created},
                                  {"accumulate_created", accumulate_created},
                                  {"fence", fence},
                                  {0}};
