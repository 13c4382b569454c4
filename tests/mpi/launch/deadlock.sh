# mpi: seconds=150
# A deadlock ends the job with a report, and a program that is only slow is left alone.
source "$TESTS/check.sh"
mpicc -g -pthread "$TESTS/launch/programs/stalls.c" -o stalls

# The cases mostly sleep, so they run side by side.
cases=()
aside() {
    "$@" &
    cases+=($!)
}

# The late thread sends once mpiexec has spoken, or has failed to for too long.
late_thread() {
    mkfifo late
    mpiexec -n 2 ./stalls late-thread &>said &
    until grep -qs 'has stood still' said || ((SECONDS > 120)); do sleep 0.1; done
    timeout 10 tee late </dev/null
    wait $! && cat said
}

aside ends 1 'deadlock*rank 0: in MPI_Recv at *stalls.c:[1-9]*, receiving from rank 1 (tag 5, MPI_COMM_WORLD)*cycle: rank 0 waits for rank 1, which waits for rank 0*near miss: rank 1 sent tag 4; rank 0 waits for tag 5' \
    mpiexec -n 2 ./stalls wrong-tag
aside ends 1 'deadlock*rank 0: in MPI_Send*sending to rank 1 (tag 0, MPI_COMM_WORLD)*rank 1: in MPI_Send' \
    mpiexec -launcher fork -hosts a,b -n 2 ./stalls both-send
aside ends 1 'deadlock*rank 0: in MPI_Recv*from any rank*ranks 1-3: in MPI_Finalize' \
    mpiexec -n 4 ./stalls left-behind
aside ends 1 'deadlock*ranks 0-3: in MPI_Recv*from own rank+1 (*rank 4: *from rank 0*cycle' \
    mpiexec -launcher fork -hosts a,b -n 5 ./stalls ring
aside ends 1 'deadlock*rank 0: in MPI_Barrier*on MPI_COMM_WORLD*rank 1: in MPI_Probe*from rank 0 (tag 2, *cycle*near miss: rank 0 sent tag 3' \
    mpiexec -n 2 ./stalls probe
aside ends 1 'deadlock*rank 0: *receiving from rank 1*receiving from rank 1' mpiexec -n 2 ./stalls all-threads
aside ends 1 'deadlock*ranks 0-1: in MPI_Recv*spawned job 1:*ranks 0-1: in MPI_Recv*another job (tag 8' \
    mpiexec -n 2 ./stalls family
aside prints $'finished\nfinished' mpiexec -n 2 ./stalls parent
aside prints finished mpiexec -n 2 ./stalls server 2>port
eventually test -s port
PORT=$(<port) aside prints finished mpiexec -n 1 ./stalls client
aside prints finished mpiexec -n 2 ./stalls slow-rank
aside prints finished mpiexec -n 2 ./stalls stopped-rank
aside ends 0 'has stood still*rank 1: in MPI_Recv*finished' late_thread
aside ends 124 'time limit' env FERRY_DETECT_DEADLOCK=off MPIEXEC_TIMEOUT=4 mpiexec -n 2 ./stalls wrong-tag
for case in "${cases[@]}"; do wait "$case"; done
