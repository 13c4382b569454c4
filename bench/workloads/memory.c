/* Not timed: prints "bytes N", the most memory that the job has had so far. */
#include "harness.h"
#include <stdio.h>
#include <unistd.h>

static double field(pid_t process, const char *file, const char *name) {
    char line[256];
    double kibibytes = -1;
    snprintf(line, sizeof line, "/proc/%d/%s", process, file);
    FILE *lines = fopen(line, "r");
    while (lines && fgets(line, sizeof line, lines))
        if (!strncmp(line, name, strlen(name)))
            kibibytes = atof(line + strlen(name));
    REQUIRE(kibibytes >= 0);
    fclose(lines);
    return kibibytes * 1024;
}

/* Its private pages, its part of the shared ones, its page tables, and what it has given back. */
static double peak(pid_t process) {
    return field(process, "smaps_rollup", "Pss_Anon:") +
           field(process, "smaps_rollup", "Pss_Shmem:") + field(process, "status", "VmPTE:") +
           field(process, "status", "VmHWM:") - field(process, "status", "VmRSS:");
}

static void memory(long unused) {
    MPI_Barrier(MPI_COMM_WORLD);
    double mine = peak(getpid()) + (rank == 0 ? peak(getppid()) : 0), all;
    MPI_Reduce(&mine, &all, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("bytes %.0f\n", all);
}

const workload memory_workloads[] = {{"memory", memory}, {0}};
