# mpi:
# A rank that fails ends its job, which says which rank and why, and leaves no process or file.
source "$TESTS/check.sh"

mpicc -Wall -Werror -I "$TESTS" -o faults "$TESTS/launch/programs/faults.c"
mpicc -Wall -Werror -I "$TESTS" -o census "$TESTS/launch/programs/census.c"
mkdir tmp
export TMPDIR=$PWD/tmp

ends 137 'rank 1 on * was killed by signal 9 (SIGKILL)' mpiexec -n 3 ./faults die
ends 1 'rank 1 on * exited without calling MPI_Finalize' mpiexec -n 3 ./faults return
ends 1 'rank 1 on * exited without calling MPI_Init' mpiexec -n 3 ./faults no-init
ends 7 'rank 1 on * aborted the job with code 7' mpiexec -n 3 ./faults abort 7
ends 1 'code 256' mpiexec -n 3 ./faults abort 256
ends 2 'usage: faults' mpiexec -n 3 ./faults usage
ends 5 'results written' mpiexec -n 3 ./faults late-status
ends 1 'another program has already run as this rank' mpiexec -n 2 sh -c './census && ./census || exit 1'
ends 1 'srun --mpi=pmi2' env SLURM_STEP_NUM_TASKS=2 sh -c './census || exit 1'
prints '3 ranks on 1 hosts' mpiexec -n 1 mpiexec -n 3 ./census

# The ranks are under a wrapper, so they are not the launcher's children.
for signal in KILL INT; do
    : >ranks
    mpiexec -n 3 sh -c './faults linger; exit' >ranks &
    eventually awk 'END { exit NR != 3 }' ranks
    kill -$signal $!
    mapfile -t pids < <(cut -d' ' -f2 ranks)
    eventually gone $! "${pids[@]}"
done
rmdir tmp
