/* Lists the workloads of fortran.f90. */
#include "harness.h"

void fortran_pingpong(long n), fortran_stream(long n), fortran_allreduce(long n);

const workload fortran_workloads[] = {{"f_pingpong", fortran_pingpong},
                                      {"f_stream", fortran_stream},
                                      {"f_allreduce", fortran_allreduce},
                                      {0}};
