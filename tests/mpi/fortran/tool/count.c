// A profiling tool that counts barriers and rank queries in C, and barriers in Fortran too.
#include <mpi.h>
#include <stdio.h>

static int barriers, ranks;

int MPI_Barrier(MPI_Comm comm) {
    barriers++;
    return PMPI_Barrier(comm);
}

int MPI_Comm_rank(MPI_Comm comm, int *rank) {
    ranks++;
    return PMPI_Comm_rank(comm, rank);
}

void pmpi_barrier_(MPI_Fint *comm, MPI_Fint *ierror);

void mpi_barrier_(MPI_Fint *comm, MPI_Fint *ierror) {
    barriers++;
    pmpi_barrier_(comm, ierror);
}

int MPI_Finalize(void) {
    int code = PMPI_Finalize();
    printf("%d barriers, %d ranks\n", barriers, ranks);
    return code;
}
