# mpi:
# Jobs work without cross-memory attach or room in /dev/shm, and stay within bounds when pressed.
source "$TESTS/check.sh"
mpicc -O1 -Wall -Werror -I "$TESTS" "$TESTS/faults/programs/strained.c" -o strained

for scenario in no-cross-memory flood idle many-communicators truncation; do
    prints '' mpiexec -n 2 ./strained $scenario
done

unshare -rm true || skip 'a tiny /dev/shm needs a mount namespace'
prints '' unshare -rm sh -ec 'mount -t tmpfs -o size=4k tmpfs /dev/shm
    mpiexec -n 4 ./strained exchange
    ls -A /dev/shm'
