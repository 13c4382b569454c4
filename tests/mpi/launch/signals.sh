# mpi: seconds=120
# However a job of plain programs ends, its status says why and no process stays.
# shellcheck disable=SC2016 # the ranks expand these
source "$TESTS/check.sh"

# Starts two ranks that each run a child, and waits until they are ready.
# Not sh, which may use vfork: it then cannot stop if its child has stopped first.
start() {
    rm -f pids
    "${run[@]}" -grace 0.3 -n 2 bash -c "$1"'; sleep 99 & echo $$ $! >>pids; while :; do wait; sleep 1; done' &>log &
    launcher=$!
    eventually awk 'END { exit NR != 2 }' pids 2>/dev/null
    read -ra pids <<<"$(xargs <pids)"
}

finishes() {
    local status=0
    wait $launcher || status=$?
    ((status == $1)) || fail "status $status: $(<log)"
    eventually gone "${pids[@]}"
}

stopped() { [[ $(<"/proc/$1/stat") == *') T'* ]]; }
running() { ! stopped "$1"; }
logged() { [[ $(grep -c "$1" log) == 2 ]]; }

for where in '' '-launcher fork -hosts here,there'; do
    read -ra run <<<"mpiexec $where"
    ends 3 'rank 1 on * exited with status 3' "${run[@]}" -n 1 sleep 99 : -n 1 sh -c 'exit 3'
    ends 139 'rank 1 on * signal 11 (SIGSEGV)' "${run[@]}" -n 1 sleep 99 : -n 1 sh -c 'ulimit -c 0; kill -SEGV $$'
    ends 124 'time limit of 0.2 s' env MPIEXEC_TIMEOUT=0.2 "${run[@]}" -n 2 sh -c 'trap "" TERM; sleep 99'

    start :
    kill -KILL $launcher
    finishes 137

    start 'trap "" INT TERM'
    kill -INT $launcher
    finishes 130

    start 'trap "echo warned" USR1; trap "echo saved; exit" TERM'
    kill -USR1 $launcher
    eventually logged warned
    kill -TSTP $launcher
    eventually stopped $launcher
    eventually stopped "${pids[0]}"
    kill -CONT $launcher
    eventually running "${pids[0]}"
    kill -TERM $launcher
    finishes 143
done

start :
kill -KILL "$(awk '{ print $4 }' "/proc/${pids[0]}/stat")"
finishes 1
ends 0 'lost host *here with rank ?: its agent is gone' cat log
ends 1 'on there: its agent did not start' mpiexec -launcher-exec false -hosts there true
ends 1 'on there: cannot run /nowhere' mpiexec -launcher-exec /nowhere -hosts there true
