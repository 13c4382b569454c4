/* See clock.h. */
#include "clock.h"
#include <err.h>
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec * 1e-9;
}

double hop(int rank, int ranks) {
    enum { TRIPS = 100 };
    static atomic_long *turn;
    static long turns;
    if (ranks != 2)
        return 1;
    if (!turn) {
        int file = open("hop", O_RDWR | O_CREAT, 0600);
        if (file < 0 || ftruncate(file, sizeof *turn) != 0)
            err(1, "hop");
        turn = mmap(NULL, sizeof *turn, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0)
            unlink("hop");
    }
    double best = 1;
    for (int batch = 0; batch < 5; batch++) {
        double start = now();
        for (int trip = 0; trip < TRIPS; trip++, turns += 2) {
            for (long spins = 0; *turn != turns + rank; spins++)
                if (spins > 20000)
                    sched_yield();
            atomic_store_explicit(turn, turns + rank + 1, memory_order_release);
        }
        double each = (now() - start) / TRIPS;
        if (each < best)
            best = each;
    }
    return best;
}
