# mpi: cluster=32 seconds=240
# A job spans 32 hosts.
source "$TESTS/check.sh"

mpicc -Wall -Werror -I "$TESTS" -o census "$TESTS/launch/programs/census.c"
seq -f node%g 32 >hosts
prints '64 ranks on 32 hosts' mpiexec -f hosts -ppn 2 ./census
