# shellcheck shell=bash
# Checks for the tests that are scripts. One that fails prints its line and ends the script.

fail() {
    echo "line ${BASH_LINENO[-2]}: $*" >&2
    exit 1
}

# skip WHY: ends a test that cannot run here.
skip() {
    echo "$*"
    exit 77
}

# prints TEXT COMMAND...: the command must succeed and print exactly these lines, in any order.
prints() {
    local output
    output=$("${@:2}") || fail "status $? from ${*:2}: $output"
    [[ $(sort <<<"$output") == "$(sort <<<"$1")" ]] || fail "${*:2} printed: $output"
}

# ends STATUS PATTERN COMMAND...: the command must end so, and print something like PATTERN. Both are globs.
ends() {
    local output status=0
    output=$("${@:3}" 2>&1) || status=$?
    # shellcheck disable=SC2053 # the pattern is meant to be one
    [[ $status == $1 && $output == *$2* ]] || fail "status $status from ${*:3}: $output"
}

# eventually COMMAND...: the command must come to succeed within 30 s.
eventually() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < deadline)) || fail "gave up waiting for $*"
        sleep 0.05
    done
}

# gone PID...: whether none of these processes runs.
gone() {
    local pid
    for pid; do
        [[ $(cat "/proc/$pid/stat" 2>/dev/null || echo ') Z') == *') Z'* ]] || return 1
    done
}
