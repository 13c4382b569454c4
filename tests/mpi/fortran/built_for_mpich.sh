# mpi:
# Programs that gfortran built with MPICH's header and modules run unchanged, in all three styles.
source "$TESTS/check.sh"

command -v mpif90.mpich >/dev/null || skip "needs Debian's libmpich-dev and gfortran"

for source in header.f module.F90 f08.F90; do
    mpif90.mpich -w -fallow-argument-mismatch -DOTHER_MODULES "$TESTS/fortran/$source" -o program
    export LD_LIBRARY_PATH=$PREFIX/lib
    ends 0 "$PREFIX/lib/libmpichfort.so.12" ldd ./program
    mpiexec -n 2 ./program
    unset LD_LIBRARY_PATH
done
