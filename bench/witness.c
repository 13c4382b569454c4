/* Preloaded into a prebuilt program, to tell on what it ran. In MPI_Finalize each rank adds a line
   to the file "witnessed": the hop after MPI_Init, the hop now, and the library that it called. */
#define _GNU_SOURCE
#include "workloads/clock.h"
#include <dlfcn.h>
#include <err.h>
#include <mpi.h>
#include <stdio.h>

static int rank, ranks;
static double first_hop;

static int started(int status) {
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    first_hop = hop(rank, ranks);
    return status;
}

int MPI_Init(int *argc, char ***argv) { return started(PMPI_Init(argc, argv)); }

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    return started(PMPI_Init_thread(argc, argv, required, provided));
}

int MPI_Finalize(void) {
    PMPI_Barrier(MPI_COMM_WORLD);
    double last_hop = hop(rank, ranks);
    Dl_info library;
    FILE *file = fopen("witnessed", "a");
    if (!file || !dladdr(dlsym(RTLD_DEFAULT, "MPI_Send"), &library))
        err(1, "witnessed");
    fprintf(file, "%.2e %.2e %s\n", first_hop, last_hop, library.dli_fname);
    fclose(file);
    return PMPI_Finalize();
}
