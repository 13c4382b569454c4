# mpi:
# mpiexec --status and the time limit show every rank's call and queues, and disturb nothing.
source "$TESTS/check.sh"
mpicc -g -I "$TESTS" "$TESTS/launch/programs/busy.c" -o busy

view='status of the 4 ranks
  rank 0: in MPI_Recv at *busy.c:[1-9]*
    pending send: 1048576 bytes to rank 1 (tag 3, halo)
    posted receive: 4 bytes from rank 1 (tag 5, halo)
  rank 1: running
    posted receive: 4 bytes from any rank (tag 9, halo)
    unexpected message: 1048576 bytes from rank 0 (tag 3, halo)
    unexpected message: 4 bytes from rank 0 (tag 4, halo)*
    unexpected messages not shown: 3
  ranks 2-3: in MPI_Barrier at *busy.c:[1-9]*, in a collective on MPI_COMM_WORLD'

# shows PID PATTERN
shows() {
    # shellcheck disable=SC2053 # the pattern is meant to be one
    [[ $(mpiexec --status "$1") == $2 ]]
}

# A rank's answer depends on when it is asked, so some time limit must find all of them settled.
shown_at_limit() {
    local status=0 output
    ((limit *= 2))
    output=$(MPIEXEC_TIMEOUT=$limit mpiexec -n 4 ./busy 2>&1) || status=$?
    # shellcheck disable=SC2053 # as above
    [[ $status == 124 && $output == *"time limit of $limit s"?$view ]]
}
limit=1
eventually shown_at_limit

mpiexec -n 4 ./busy >pid &
near=$!
mpiexec -launcher fork -hosts a,b,c -n 4 ./busy >/dev/null &
far=$!
eventually shows $near "$view"
eventually shows $far "$view"

kill -STOP "$(<pid)"
eventually shows $near '*rank 1: no answer from *stopped*'
kill -CONT "$(<pid)"

if ((EUID == 0)); then
    # The other user may be unable to reach the installation by its path.
    ends 1 "another user's" setpriv --reuid=65534 /proc/self/fd/3 --status $near 3<"$PREFIX/bin/mpiexec"
fi
ends 1 'not the mpiexec of a running job' mpiexec --status $$
ends 2 'not a process id' mpiexec --status job

touch go
wait $near
wait $far
