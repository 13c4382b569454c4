# mpi: seconds=180
# gdb finds a job's ranks through mpiexec's MPIR symbols, and reads a stopped rank's queues.
source "$TESTS/check.sh"
command -v gdb >/dev/null || skip "needs gdb"
[[ $EUID == 0 || $(cat /proc/sys/kernel/yama/ptrace_scope 2>/dev/null) != [123] ]] ||
    skip "needs leave to attach to a process"
gdb=(gdb -nx -batch -iex 'set debuginfod enabled off' -iex 'set auto-load off')
mpicc -I "$TESTS" "$TESTS/tools/programs/queues.c" -o queues
mpicc_abi -I "$TESTS" "$TESTS/tools/programs/queues.c" -o standard

# Started by the debugger, the ranks stay in MPI_Init until mpiexec goes on. The other host stays
# too, for longer than it would wait for an mpiexec that had not warned it.
cat >launch.gdb <<'END'
set language c
starti
set MPIR_being_debugged = 1
break MPIR_Breakpoint
continue
printf "state %d, %d ranks\n", MPIR_debug_state, MPIR_proctable_size
set $rank = (MPIR_PROCDESC *) MPIR_proctable + 2
printf "rank 2: %s on %s\n", $rank->executable_name, $rank->host_name
eval "shell grep -az ^PMI_RANK= /proc/%d/environ | tr -d '\\0'", $rank->pid
shell sleep 3; test -e started || echo ' is held'
continue
END
touch go
ends 0 "state 1, 3 ranks*rank 2: $PWD/*queues on other*PMI_RANK=2 is held*exited normally" \
    "${gdb[@]}" -x launch.gdb --args \
    mpiexec -launcher fork -hosts localhost:2,other -host-timeout 2 -n 3 ./queues
ends 0 '1 = 2*rank 0 on * exited with status 1' "${gdb[@]}" -ex 'set language c' -ex starti \
    -ex 'set MPIR_being_debugged = 1' -ex 'break MPIR_Breakpoint' -ex continue -ex continue \
    -ex 'print MPIR_debug_state' -ex 'print MPIR_debug_abort_string' --args mpiexec -n 1 false

# Attached later, it goes from mpiexec to a rank, and from there to the plug-in.
for program in queues standard; do
    rm -f go ready
    mpiexec -n 3 "./$program" >addresses &
    job=$!
    eventually test -e ready -a -s addresses
    read -r large small rest <addresses
    pid=$("${gdb[@]}" -p $job -ex 'set language c' -ex 'printf "%d\n", MPIR_proctable[0].pid' | grep -xE '[0-9]+')
    "${gdb[@]}" -p "$pid" -x "$PREFIX/share/ferry/ferry-gdb.py" -ex mpi-queues >shown
    diff - <(sed -n '/^MPI_COMM_WORLD/,/detached/p' shown | head -n -1) <<END
MPI_COMM_WORLD: rank 0 of 3 (world ranks 0 1 2)
  posted receive from any rank, any tag, 16 bytes at $rest
MPI_COMM_SELF: rank 0 of 1 (world ranks 0)
mixed: rank 1 of 3 (world ranks 2 0 1)
  pending send to rank 0 (world rank 2), tag 11, 1048576 bytes at $large
  posted receive from rank 2 (world rank 1), tag 12, 8 bytes at $small
  unexpected message from rank 2 (world rank 1), tag 13, 13 bytes
  unexpected message from rank 2 (world rank 1), tag 15, 15 bytes
END
    touch go
    wait $job
done
