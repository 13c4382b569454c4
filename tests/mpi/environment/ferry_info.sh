# mpi:
# ferry-info names the library that it belongs to, and shows a setting's present value.
source "$TESTS/check.sh"

ends 0 "Ferry MPI*MPICH ABI: $PREFIX/*libmpi.so.12*tcp: *lo*ib: *CPUs $(getconf _NPROCESSORS_ONLN)" ferry-info
ends 0 FERRY_INITIAL_ERRHANDLER=mpi_errors_abort env FERRY_INITIAL_ERRHANDLER=mpi_errors_abort ferry-info
ends 2 Usage ferry-info --nothing
