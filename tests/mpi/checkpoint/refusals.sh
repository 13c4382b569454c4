# mpi: seconds=120
# What cannot be saved or restarted gets a message, and nothing is lost. This needs no CRIU.
source "$TESTS/checkpoint/programs/steps.sh"
export MPIEXEC_CRIU=$TESTS/checkpoint/programs/no-criu.sh

scene start
ends 2 'need --checkpoint-dir' mpiexec --checkpoint-interval 1 true
ends 1 'checkpoints need CRIU, but there is no /no/criu' mpiexec --checkpoint-dir saved --criu /no/criu true
ends 1 'CRIU cannot work*false ended with exit status: 1' mpiexec --checkpoint-dir saved --criu false true
ends 1 'cannot make /dev/null/saved' mpiexec --checkpoint-dir /dev/null/saved true
ends 1 'typo holds no checkpoint' mpiexec --restart typo
test ! -e typo
ends 2 '--rerun needs --restart' mpiexec --rerun true
mkdir -m 770 open
ends 1 'other users can write to */open; run chmod go-w' mpiexec --checkpoint-dir open true
chmod 700 open
if ((EUID == 0)) && chown nobody open; then
    ends 1 'open belongs to another user' mpiexec --checkpoint-dir open true
fi
prints '' ls open

scene port
mpicc -o port -x c - <<'END'
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>
int main(void) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Init(0, 0);
    MPI_Open_port(MPI_INFO_NULL, port);
    fputs("open\n", stderr);
    while (access("finish", F_OK) != 0)
        usleep(1000);
    return MPI_Finalize();
}
END
start --checkpoint-dir saved ./port
eventually has_said open
ask 'rank 0 cannot be saved, since it has opened a port'
touch finish
ended 0

scene failures
cp "$solver" solver
echo 'an input' | tee input >original
mpicc -shared -o libextra.so -x c - <<<'int extra;'
start -n 2 --checkpoint-dir saved -genv LD_PRELOAD "$PWD/libextra.so" ./solver <input
proceed
save
cp -a saved whole
echo 'Error: no luck' >fail
ask 'the job goes on without a new checkpoint: cannot save rank 0'
has_said '  Error: no luck'
# Nor does a job stop that has not been saved.
kill -USR2 "$job"
eventually has_said 'goes on without' 2
mv fail continue
ask 'was continued while it was being saved'
diff -r saved whole
ends 1 'saved is in use by a job that is still running' mpiexec --restart saved
ends 1 'saved is in use by a job that is still running' mpiexec --restart saved --checkpoint-dir other
test ! -e other
proceed
finish -n 2

# refused PATTERN OPTION...: a restart must fail so, and leave the job's files as they were.
refused() {
    ends 1 "$1" mpiexec --restart saved "${@:2}"
    cmp trace.0 undisturbed/trace.0
    prints '' find . -name '*.ferry-tail-*'
    rm -rf saved
    cp -a whole saved
}
images=saved/ferry-checkpoint-1
ends 1 'saved already holds a checkpoint; go on from that with --restart' mpiexec --checkpoint-dir saved true
refused 'saved has finished, and a restart would cut its results back; add --rerun'
refused 'has 2 ranks, not 3' -n 3
refused 'is of another command: ./solver' -n 2 ./solver 7
sed -i 's/"number": 1/"number": 2/' saved/ferry-manifest
refused 'ferry-manifest is damaged: its checksum is wrong'
sed -i '1s/ 1 / 2 /' saved/ferry-manifest
refused 'has format version 2, but this release of Ferry reads only version 1'
sed -i s/dump/DUMP/ $images/rank-1/arguments.img
refused 'rank-1 is damaged: its checksum is wrong'
rm $images/rank-0/ferry-memory.img
refused 'rank-0 is damaged: it holds * bytes instead of'
rm -r $images/rank-1
refused 'cannot read */rank-1: No such file'
mv field elsewhere
refused 'field was open: No such file'
: >field
refused 'field was open and * bytes long, but now has 0'
mv elsewhere field
echo 'an INPUT' >input
refused 'input has changed since the checkpoint was saved'
rm input
refused 'input was open: No such file'
cp original input
echo >>libextra.so
refused 'libextra.so has changed since the checkpoint was saved'
truncate -s -1 libextra.so
chmod o+w saved
refused 'other users can write to */saved;'
chmod g+w saved/ferry-manifest
refused 'other users can write to */ferry-manifest;'
rm -r $images
ln -s "$PWD/whole/ferry-checkpoint-1" saved
refused 'ferry-checkpoint-1 is a symbolic link'
echo >>solver
refused 'solver has changed since the checkpoint was saved'
if ((EUID == 0)) && chown nobody saved/ferry-manifest; then
    refused 'ferry-manifest belongs to another user'
fi
cp "$solver" solver
refused $'CRIU could not restore rank ?\n  Error: BUG at the start'
cmp field undisturbed/field
