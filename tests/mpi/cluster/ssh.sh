# mpi: cluster=3 seconds=120
# Jobs run across hosts by ssh, under Ferry's launcher.
# shellcheck disable=SC2016 # the ranks expand these
source "$TESTS/check.sh"

mpicc -Wall -Werror -I "$TESTS" -o census "$TESTS/launch/programs/census.c"
printf 'node1:2\nnode2 slots=1\nnode3\nnode3\n' >hosts
prints $'[0] node1\n[1] node1\n[2] node2\n[3] node3\n[4] node3' mpiexec -l -f hosts hostname
odd=$'a  "b" \'c\' $(d) ;* \n\\'
prints "$odd$odd" mpiexec -host node2 -genv ODD "$odd" sh -c 'printf %s "$1$ODD"' - "$odd"
prints hello mpiexec -H node3 cat <<<hello
ends 1 'on node9: its agent did not start' mpiexec -hosts node2,node9 sleep 99

# The agent's path is the one thing that the remote shell reads.
mkdir "it's here" && cp "$PREFIX/bin/mpiexec" "it's here"
prints node2 "./it's here/mpiexec" -host node2 hostname

prints '5 ranks on 3 hosts' mpiexec -f hosts ./census
prints '4 ranks on 2 hosts' mpiexec -H node2,node3 --map-by node -n 4 ./census
