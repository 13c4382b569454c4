# mpi:
# The example gives the right answer alone, and on grids of ranks that do and do not divide the points.
source "$TESTS/check.sh"

mpicc -O1 -Wall -Wextra -Werror -o halo "$TESTS/../../examples/halo.c" -lm
ends 0 'on 1 ranks*: correct' ./halo 20
for ranks in 3 4; do
    ends 0 "on $ranks ranks*: correct" mpiexec -n $ranks ./halo 22
done
ends 2 'points per side' mpiexec -n 4 ./halo 1
