# mpi: one-host
# A job on one host opens no port, or with TCP only one on the loopback interface.
source "$TESTS/check.sh"

command -v ss >/dev/null || skip "it needs ss (Debian's package iproute2)"
mpicc -Wall -Werror -I "$TESTS" -o circle "$TESTS/network/programs/circle.c"

# The addresses at which the two ranks listen.
listeners() {
    rm -f stop
    : >pids
    mpiexec -n 2 ./circle >pids &
    eventually awk 'END { exit NR != 2 }' pids
    ss -Hltnp | awk -v pids="pid=($(paste -sd'|' pids))," '$0 ~ pids { sub(/:[0-9]+$/, "", $4); print $4 }'
    touch stop
    wait $!
}

prints '' listeners
FERRY_TRANSPORTS=' TCP' prints $'127.0.0.1\n127.0.0.1' listeners
FERRY_TRANSPORTS=udp ends '[1-9]*' 'FERRY_TRANSPORTS is "udp", but must be a list of' ./circle
FERRY_TRANSPORTS=shm ends '[1-9]*' 'which FERRY_TRANSPORTS leaves out' mpiexec -launcher fork -hosts a,b ./circle
