# mpi: seconds=180
# mpiexec --trace gives Perfetto the right slices and flows, however the job is built, placed or ended.
source "$TESTS/check.sh"
programs=$TESTS/tools/programs

# Perfetto's own package has the schema of its format.
export PYTHONPATH=$PREFIX/../perfetto
[[ -d $PYTHONPATH/perfetto ]] || [[ ${CI-} ]] || skip "needs Perfetto's Python package: pip install perfetto"

# has LINE...: Perfetto would find each of these counts in the trace `log`.
has() {
    local line
    python3 "$programs/read_perfetto.py" log.pftrace >counts
    for line; do
        grep -qxF "$line" counts || fail "no line '$line' in: $(cat counts)"
    done
}

has_everything() {
    has
    diff "$programs/everything.txt" counts
}

mpicc -I "$TESTS" "$programs/everything.c" -o everything
ends 0 'open log.pftrace in Perfetto' mpiexec --trace log -n 4 ./everything
has_everything
rm log.pftrace
ends 0 'profile of 4 ranks*MPI_Ssend  *20 *open log.pftrace' mpiexec --read-trace log
has_everything

mpicc_abi -I "$TESTS" "$programs/everything.c" -o standard
mpiexec --trace log -n 4 ./standard
has_everything

# Each other host's clock is days ahead, where the kernel allows that.
cat >ahead <<'END'
#!/bin/sh
exec unshare --time --monotonic "${1#host}00000" sh -c "$2 $3"
END
chmod +x ahead
launcher=(-launcher-exec ./ahead)
unshare --time true || launcher=(-launcher fork)
mpiexec --trace log "${launcher[@]}" -hosts localhost,host2,host7 -n 4 ./everything
has_everything

# A tool of the user's sees each call once, and so does the trace.
cat >tool.c <<'END'
#include <mpi.h>
#include <stdio.h>
int MPI_Barrier(MPI_Comm comm) {
    puts("seen");
    return PMPI_Barrier(comm);
}
END
mpicc -shared -fPIC tool.c -o libtool.so
mpicc -I "$TESTS" "$programs/everything.c" -Wl,--no-as-needed "$PWD/libtool.so" -o tooled
prints "$(for _ in {1..28}; do echo seen; done)" mpiexec --trace log -n 4 ./tooled
has_everything
mpifort "$programs/barriers.f90" -Wl,--no-as-needed "$PWD/libtool.so" -o barriers
prints $'seen\nseen\nseen\nseen' mpiexec --trace log -n 2 ./barriers
has 'slices MPI_Barrier: 4' 'flows MPI_Send to MPI_Recv: tag 3, 4 bytes, MPI_COMM_WORLD: 1'

mpiexec --trace log -n 2 python3 -c 'import ctypes
mpi = ctypes.CDLL("libmpich.so.12")
mpi.MPI_Init(None, None), mpi.MPI_Finalize()'
has 'slices MPI_Init: 2' 'slices MPI_Finalize: 2'

mpicc -g -I "$TESTS" "$programs/ways.c" -o ways -pthread
exchanged='flows MPI_Send to MPI_Wait: tag 0, 0 bytes, MPI_COMM_WORLD'
ends 137 'killed by signal 9*open log.pftrace' mpiexec --trace log -n 2 ./ways crash
has "$exchanged: 400" 'unfinished MPI_Sendrecv: 1' 'slices receive: 401'
ends 1 'deadlock*MPI_Recv at *ways.c:*open log.pftrace' mpiexec --trace log -n 2 ./ways deadlock
has "$exchanged: 400" 'unfinished MPI_Recv: 2'
mpiexec --trace log -n 2 ./ways threads
has "$exchanged: 400" 'slices receive: 1200' 'tracks: 8'
mpiexec --trace log -n 2 ./ways spawn
has "$exchanged: 800" 'slices send: 800' 'slices MPI_Sendrecv: 4' 'tracks: 4'

# Without the launcher's last block, as if it had been killed.
truncate --size=-3 log
ends 0 "log stops before the job's end" mpiexec --read-trace log
has "$exchanged: 800"
