# mpi: cluster=3 seconds=180
# A lost rank, agent, link or launcher ends the job and all its processes; a short outage does not.
source "$TESTS/check.sh"

command -v nft >/dev/null || skip "it needs nft (Debian's package nftables)"
mpicc -Wall -Werror -I "$TESTS" -o faults "$TESTS/launch/programs/faults.c"

start() {
    : >ranks
    mpiexec -hosts node1,node2,node3 "$@" ./faults linger >ranks 2>log &
    launcher=$!
    eventually awk 'END { exit NR != 3 }' ranks
    mapfile -t ranks < <(sort ranks | cut -d' ' -f2)
    mapfile -t parents < <(sort ranks | cut -d' ' -f3)
}

# finishes STATUS PATTERN
finishes() {
    local status=0
    wait $launcher || status=$?
    ends "$1" "$2" sh -c "cat log; exit $status"
    eventually gone "${ranks[@]}" "${parents[@]}"
}

cut_off_node2() {
    nft 'add table ip outage; add chain ip outage in { type filter hook input priority 0; }
        add rule ip outage in ip saddr 192.0.2.2 drop'
}

start
kill -KILL "${ranks[2]}"
finishes 137 'rank 2 on node3 was killed by signal 9'

start
kill -KILL "${parents[1]}"
finishes 1 'lost host node2 with rank 1'

start
cut_off_node2
sleep 1.5
nft delete table ip outage
kill -KILL "${ranks[1]}"
finishes 137 'rank 1 on node2 was killed'

start
kill -KILL $launcher
finishes 137 ''

start -host-timeout 4
cut_off_node2
finishes 1 'lost host node2 with rank 1*no answer for 4 s'
