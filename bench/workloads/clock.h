/* The time, and the time that a cache line takes between two ranks. */
#pragma once

double now(void);

/* Seconds for a cache line to reach the other of two ranks and return, without MPI; 1 for any other
   number of ranks. A virtual machine's cores move between near and far, which changes every time
   threefold. Collective over MPI_COMM_WORLD. */
double hop(int rank, int ranks);
