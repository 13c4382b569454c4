# mpi:
# A profiling tool sees each of the program's calls once, and none of the library's own.
source "$TESTS/check.sh"

mpicc -c "$TESTS/fortran/tool/count.c"
mpifort "$TESTS/fortran/tool/program.f90" count.o -o program
prints $'2 barriers, 2 ranks\n2 barriers, 2 ranks' mpiexec -n 2 ./program
