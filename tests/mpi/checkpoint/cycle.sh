# mpi: seconds=120
# Stopping, draining, closing and connecting again change no bit. This needs no CRIU.
source "$TESTS/checkpoint/programs/steps.sh"
export MPIEXEC_CRIU=$TESTS/checkpoint/programs/no-criu.sh

# cycles NAME OPTION...
cycles() {
    scene "$1"
    start "${@:2}" --checkpoint-dir saved --checkpoint-interval 0.02 "$solver"
    eventually has_said 'saved checkpoint' 8
    if grep -v 'saved checkpoint' said; then fail 'a checkpoint has failed'; fi

    # A rank that computes holds nothing up.
    touch compute
    eventually test -e computing
    save
    save
    rm compute
    finish "${@:2}"
}

cycles shm -n 4
cycles tcp -n 4 -genv FERRY_TRANSPORTS tcp
cycles hosts -n 4 -launcher fork -hosts node1:2,node2:2

scene stop
ends 75 'saved checkpoint 1 in */saved (* MB, * s), and stopped the job' \
    mpiexec -n 2 --checkpoint-dir saved --checkpoint-interval 0.02 --checkpoint-stop "$solver"

# Without checkpoints, a rank has nothing of theirs.
scene without
start -n 1 "$solver"
proceed
rank=$(<"/proc/$job/task/$job/children")
if grep -a -e ferry-saver -e CHECKPOINT "/proc/${rank% }"/{environ,task/*/comm}; then fail 'it has'; fi
finish -n 1
