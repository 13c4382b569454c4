# mpi: seconds=180
# A solver that CRIU saves at random moments, and that is killed and restarted, ends with the same bits.
source "$TESTS/checkpoint/programs/steps.sh"
needs_criu

# lives NAME OPTION...
lives() {
    scene "$1"
    start "${@:2}" --checkpoint-dir saved "$solver"
    proceed
    save
    proceed
    save
    proceed
    crash

    restart
    proceed
    save
    proceed
    crash

    restart
    proceed
    kill -USR2 "$job"
    ended 75
    prints $'ferry-checkpoint-4\nferry-lock\nferry-manifest' ls saved
    prints '' find saved -perm /077

    # This kill is likely to come in the middle of a checkpoint.
    restart
    kill -USR1 "$job"
    sleep "0.0$((RANDOM % 100))"
    crash

    restart
    finish "${@:2}"
}

lives shm -n 4
lives tcp -n 4 -genv FERRY_TRANSPORTS tcp

# A finished job is run again only on request.
ends 1 'has finished, and a restart would cut its results back' mpiexec --restart saved
ends 0 '' mpiexec --restart saved --rerun
prints '' find . -name '*.ferry-tail-*'
