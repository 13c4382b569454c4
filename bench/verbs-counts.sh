#!/bin/bash
# Count the work requests and packets for each message of IMB's PingPong, in the Soft-RoCE guest.
#
#   tests/tools/with-soft-roce bench/verbs-counts.sh MPIEXEC [OPTION...] IMB-MPI1
#
# A run of one round is subtracted, which leaves out the start and the end of the job. A round
# has four messages, since IMB lets each rank begin once.
set -euo pipefail

tracing=/sys/kernel/tracing
mountpoint -q $tracing || mount -t tracefs tracefs $tracing
# Each work request has one packet that is its last or only one. The opcode is the header's first byte.
echo 'p:ferry/request rxe_xmit_packet opcode=+0(+24(%si)):u8' >$tracing/kprobe_events
echo '(opcode >= 2 && opcode <= 5) || (opcode >= 8 && opcode <= 12) || opcode == 19 || opcode == 20' \
    >$tracing/events/ferry/request/filter
echo 1 >$tracing/events/ferry/request/enable
trap 'echo 0 >$tracing/events/ferry/request/enable' EXIT
lengths=$(mktemp)

counts() {
    awk '/^(entries|overrun)/ { sum += $2 } END { printf "%d ", sum }' $tracing/per_cpu/*/stats
    cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts
}

# run BYTES ROUNDS COMMAND...: prints the work requests and the packets.
run() {
    local before after
    echo "$1" >"$lengths"
    read -ra before < <(counts)
    coproc job { exec "${@:3}" PingPong -msglen "$lengths" -iter "$2" -iter_policy off -warm_up off -time 600; }
    local launcher=$!
    # MPICH does not always get through MPI_Finalize on this device.
    grep -q 'entering MPI_Finalize' <&"${job[0]}" || exit 1
    read -ra after < <(counts)
    kill $launcher 2>/dev/null || true
    wait $launcher || true
    echo $((after[0] - before[0])) $((after[1] - before[1]))
}

echo 'bytes requests packets'
base=$(run 8 1 "$@")
for row in 8:250 4096:100 262144:25; do
    counted=$(run "${row%:*}" "${row#*:}" "$@")
    echo "${row/:/ } $base $counted" |
        awk '{ n = 4 * $2; printf "%d %.1f %.1f\n", $1, ($5 - $3) / n, ($6 - $4) / n }'
done
