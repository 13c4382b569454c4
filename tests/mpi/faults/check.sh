# mpi:
# mpiexec --check finds faults that pass without it, and says nothing about correct programs.
source "$TESTS/check.sh"
mpicc -g -I "$TESTS" "$TESTS/faults/programs/unsafe.c" -o unsafe

# finds FAULT STATUS PATTERN [OPTION...]
finds() {
    prints '' mpiexec -n 2 ./unsafe "$1"
    ends "$2" "$3" mpiexec --check "${@:4}" -n 2 ./unsafe "$1"
}

finds buffering 1 'deadlock*rank 0: in MPI_Send at *unsafe.c:*to rank 1 (tag 7*relies on buffering: ranks 0-1' &
finds types 3 'rank 1: MPI_Recv: *rank 0 sent 4 x MPI_INT (tag 7) where the receive expects 4 x MPI_FLOAT*unsafe.c:[1-9]'
finds types 3 '4 x MPI_INT' -launcher fork -hosts a,b
finds fields 3 'MPI_Mrecv: mismatched datatypes*12 bytes of mixed types'
finds replace 3 'MPI_Sendrecv_replace: mismatched datatypes'
finds bcast 3 'MPI_Bcast: *rank 0 sent 4 x MPI_INT where rank 1 expects 4 x MPI_FLOAT'
finds gatherv 3 'rank 1 sent 1 x MPI_FLOAT where rank 0 expects 1 x MPI_INT'
finds operations 9 'MPI_Allreduce: mismatched operations: *passed MPI_MAX'
finds changed 17 'MPI_Waitall: *the send to rank ? (tag 7) was changed in flight'
finds changed-operand 1 'nonblocking MPI_Allreduce was changed in flight'
finds leaks 0 'rank 0: 1 request*a send to rank 1 with tag 7, never completed*rank 0: 1 datatype'
wait $!

[[ -z $(mpiexec --check -n 2 ./unsafe correct 2>&1) ]] || fail 'a false alarm'
for test in coll/arguments coll/moves coll/reductions coll/groups datatypes/messages p2p/transfers p2p/partitioned; do
    mpicc -I "$TESTS" "$TESTS/$test.c" -o correct -lm
    mpiexec --check -n 2 ./correct
done
