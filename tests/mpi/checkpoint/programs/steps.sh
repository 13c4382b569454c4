# shellcheck shell=bash
# The steps that the tests of checkpoints are made of. One job runs at a time, in the background.
source "$TESTS/check.sh"

mpicc -O1 -Wall -Werror -I "$TESTS" -o solver "$TESTS/checkpoint/programs/solver.c"
solver=$PWD/solver top=$PWD job=
RANDOM=10
leave() { [[ -z $job ]] || { cat said; kill -KILL "$job"; }; }
trap leave EXIT

needs_criu() {
    ((EUID == 0)) || skip 'CRIU needs root'
    MPIEXEC_CRIU=$("$TESTS/../tools/find-criu") || skip 'it needs CRIU 4.1 (tests/tools/find-criu --fetch)'
    export MPIEXEC_CRIU
}

# scene NAME: goes on in an empty directory.
scene() {
    echo "== $1"
    mkdir "$top/$1"
    cd "$top/$1" || exit
}

# start OPTION...: starts mpiexec.
start() {
    : >said
    mpiexec "$@" <&0 >printed 2>>said &
    job=$!
}

runs() { ! gone "$job" || fail "the job has ended"; }
has_said() { (($(grep -c -- "$1" said) >= ${2:-1})) || { runs && false; }; }
length() { stat -c %s trace.0 2>/dev/null || echo 0; }
is_longer() { (($(length) > $1)) || { runs && false; }; }

# Lets the job take a step at least, and then run for a random time.
proceed() {
    eventually is_longer "$(length)"
    sleep "0.0$((RANDOM % 100))"
}

# ask PATTERN: asks for a checkpoint, and waits until mpiexec says something like this once more.
ask() {
    local before
    before=$(grep -c -- "$1" said || true)
    kill -USR1 "$job"
    eventually has_said "$1" $((before + 1))
}
save() { ask 'saved checkpoint'; }

# ended STATUS: the job must end so.
ended() {
    local status=0
    wait "$job" 2>/dev/null || status=$?
    job=
    ((status == $1)) || fail "status $status: $(<said)"
}

has_no_ranks() { ! find /proc/[0-9]*/cwd -maxdepth 0 -lname "$PWD" -execdir readlink exe ';' 2>/dev/null | grep -Fx "$solver" >/dev/null; }

# Kills mpiexec, and so the job.
crash() {
    kill -KILL "$job"
    ended 137
    eventually has_no_ranks
}

# restart OPTION...: restarts the job, and waits until it has gone beyond where it was.
# shellcheck disable=SC2120 # the options are optional
restart() {
    local before
    before=$(length)
    start --restart saved "$@"
    eventually is_longer "$before"
}

# finish OPTION...: lets the job end. A run with these options must print and write the same.
finish() {
    local steps file
    touch finish
    ended 0
    read -r steps _ <printed
    mkdir undisturbed
    prints "$(<printed)" mpiexec -wdir undisturbed "$@" "$solver" "$steps"
    for file in undisturbed/*; do cmp "$file" "${file#*/}"; done
}
