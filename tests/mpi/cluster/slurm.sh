# mpi: slurm=3 seconds=240
# Jobs run under srun in both of its modes, and under mpiexec in an allocation.
source "$TESTS/check.sh"

mpicc -Wall -Werror -I "$TESTS" -o census "$TESTS/launch/programs/census.c"
mpicc -Wall -Werror -I "$TESTS" -o faults "$TESTS/launch/programs/faults.c"
prints $'node1\nnode1\nnode2\nnode2\nnode3\nnode3' salloc -Q -N 3 --ntasks-per-node 2 mpiexec hostname
head -c 300000 /dev/urandom >data
salloc -Q -w node2 mpiexec cat <data >copy
cmp data copy

for mode in pmi2 pmix; do
    prints '6 ranks on 3 hosts' srun --mpi=$mode -N 3 -n 6 --distribution cyclic ./census
    ends 1 'MPI_Abort' sh -c "srun --mpi=$mode -N 2 -n 3 ./faults abort 7 || exit 1"
done
ends 1 'srun --mpi=pmi2' sh -c 'srun --mpi=none -n 2 ./census || exit 1'

sbatch -Q -N 3 -n 5 -o batch.out --wrap 'mpiexec ./census; echo status $?'
eventually grep -qs status batch.out
prints $'5 ranks on 3 hosts\nstatus 0' cat batch.out
