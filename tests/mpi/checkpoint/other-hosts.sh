# mpi: cluster=3 seconds=180
# A job on two hosts goes on with the same bits on others, and then on those again.
source "$TESTS/checkpoint/programs/steps.sh"
needs_criu

scene moves
start -hosts node1:2,node2:2 --checkpoint-dir saved "$solver"
proceed
save
proceed
crash
ends 1 'the checkpoint needs 2 hosts, but the job has 1' mpiexec --restart saved -hosts node3:4
restart -hosts node3,node1
proceed
kill -USR2 "$job"
ended 75
prints $'node3\nnode1' grep -o 'node[0-9]' saved/ferry-manifest
restart
finish -hosts node1:2,node2:2
