# mpi: cluster=3 seconds=180
# Ranks find a way between hosts, outlast a short outage, and name the peer that a long one cuts off.
source "$TESTS/check.sh"

command -v nft >/dev/null || skip "it needs nft (Debian's package nftables)"
mpicc -Wall -Werror -I "$TESTS" -o circle "$TESTS/network/programs/circle.c"

# The ranks are on node2 and node3, so mpiexec keeps its links to both.
start() {
    rm -f stop
    : >pids
    mpiexec -hosts node2,node3 -ppn 2 -n 4 ./circle >pids 2>log &
    launcher=$!
    eventually awk 'END { exit NR != 4 }' pids
}

finish() {
    touch stop
    wait $launcher || fail "$(cat log)"
}

# cut MATCH: node3 drops such packets.
cut() {
    ssh node3 nft -f - <<<"add table inet outage
        add chain inet outage in { type filter hook input priority 0; }
        add rule inet outage in $1 drop"
}

mend() { ssh node3 nft delete table inet outage; }

start
cut 'ip saddr 192.0.2.2'
sleep 1.5
mend
finish

FERRY_TCP_TIMEOUT=3 start
cut 'ip saddr 192.0.2.2'
if wait $launcher; then fail "the job outlived its link"; fi
prints '' grep -qE 'lost rank [0-3] on host node[23]: .*192.0.2.[23].* (not answered for|no answer in) 3s' log
mapfile -t ranks <pids
eventually gone "${ranks[@]}"

FERRY_TCP_TIMEOUT=2 ends 1 'lost rank ? on host node?: cannot connect to 192.0.2.?:*no answer in 2s' \
    mpiexec -hosts node2,node3 ./circle

# IPv4 stays cut. Both hosts get one address in common, one without a route, and one that works.
for k in 2 3; do
    ssh node$k ip -batch - <<<"addr add 203.0.113.1/24 dev eth0
        addr add 198.51.100.$k/32 dev eth0
        addr add 2001:db8::$k/64 dev eth0 nodad"
done
start
finish

FERRY_TCP_INTERFACES=ib0 ends '[1-9]*' 'FERRY_TCP_INTERFACES is "ib0", but this host has*eth0' \
    mpiexec -hosts node2,node3 ./circle
