/* Starts n processes of this program, hears from each, and lets them go. */
#include "harness.h"

static void spawn(long n) {
    TIMED {
        MPI_Comm children;
        int sum = 0;
        MPI_Comm_spawn(program, (char *[]){"--child", NULL}, n, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                       &children, MPI_ERRCODES_IGNORE);
        MPI_Allreduce(&(int){0}, &sum, 1, MPI_INT, MPI_SUM, children);
        REQUIRE(sum == n);
        MPI_Comm_disconnect(&children);
    }
}

int be_child(void) {
    MPI_Comm parent;
    int sum;
    MPI_Comm_get_parent(&parent);
    MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, parent);
    MPI_Comm_disconnect(&parent);
    return MPI_Finalize();
}

const workload spawn_workloads[] = {{"spawn", spawn}, {0}};
