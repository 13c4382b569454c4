# mpi: cluster=2 seconds=120
# Jobs run under MPICH's launcher.
source "$TESTS/check.sh"

command -v mpiexec.hydra >/dev/null || skip "it needs Hydra (Debian's package mpich)"
mpicc -Wall -Werror -I "$TESTS" -o census "$TESTS/launch/programs/census.c"
mpicc -Wall -Werror -I "$TESTS" -o faults "$TESTS/launch/programs/faults.c"
prints '3 ranks on 1 hosts' mpiexec.hydra -n 3 ./census
prints '3 ranks on 1 hosts' mpiexec.hydra -pmi-port -n 3 ./census
prints '2 ranks on 1 hosts' mpiexec -n 1 mpiexec.hydra -n 2 ./census
ends 7 '' mpiexec.hydra -n 2 ./faults abort 7
prints '4 ranks on 2 hosts' mpiexec.hydra -hosts node1,node2 -n 4 ./census
