# mpi: seconds=180
# CRIU saves and restarts jobs as they really are, and a full disk loses nothing.
# shellcheck disable=SC2016 # the ranks expand these
source "$TESTS/checkpoint/programs/steps.sh"
needs_criu

scene unprivileged
ends 1 'CRIU cannot work*CAP_CHECKPOINT_RESTORE' setpriv --bounding-set -sys_admin,-checkpoint_restore \
    mpiexec --checkpoint-dir saved "$solver"

# Under a wrapper, with a stray descriptor, with a place in its input, and with a rank that computes.
scene wrapped
printf 'before\nafter\n' >input
start -n 2 --checkpoint-dir saved bash -c 'read -r _; "$0" && cat >&2' "$solver" <input 9> >(cat)
proceed
touch compute
eventually test -e computing
save
crash
rm compute
restart -n 2
status=$(mpiexec --status "$job")
[[ $status != *'no answer'* ]] || fail "$status"
finish -n 2
grep -x after said

# A job outlives the library that it started with, and its process numbers may be taken.
scene upgrade
mkdir lib
cp "$PREFIX/lib/libmpi.so.12" lib
start -n 1 --checkpoint-dir first -genv LD_LIBRARY_PATH "$PWD/lib" "$solver"
proceed
save
grep -q "$PWD/lib/libmpi.so.12" first/ferry-manifest
kill -TSTP "$job"
eventually grep -q '^State:.T' "/proc/$job/status"
mv lib/libmpi.so.12 lib/old
echo 'a later release' >lib/libmpi.so.12
cp -a first copy
ends 75 'saved checkpoint 2' mpiexec --restart copy --checkpoint-dir saved --checkpoint-interval 0.05 --checkpoint-stop
crash
rm -r first copy lib
restart
finish -n 1

# The ranks' host has a disk of its own, and mpiexec's host has no rank.
scene local
mkdir -m 700 disk
cat >enter <<'END'
#!/bin/bash
exec unshare -m bash -c "mount --bind disk saved && exec ${*:2}"
END
chmod +x enter
away=(-launcher ssh -launcher-exec "$PWD/enter" -hosts node1:2)
start "${away[@]}" --checkpoint-dir saved "$solver"
proceed
save
crash
prints $'ferry-lock\nferry-manifest' ls saved
prints ferry-checkpoint-1 ls disk
ends 1 'already holds a checkpoint' mpiexec "${away[@]}" --checkpoint-dir saved "$solver"
# The host refuses what mpiexec cannot see.
mv saved/ferry-manifest disk
ends 1 'node1*already holds a checkpoint' mpiexec "${away[@]}" --checkpoint-dir saved "$solver"
mv disk/ferry-manifest saved
chmod g+w disk
ends 1 'node1*other users can write to' mpiexec "${away[@]}" --restart saved
chmod g-w disk
restart "${away[@]}" --checkpoint-dir saved/later
finish -n 2
ends 1 'has finished' mpiexec "${away[@]}" --restart saved

# The disk has room for one checkpoint, but not for two.
scene full
mkdir saved
mount -t tmpfs -o mode=700 tmpfs saved
trap 'umount -l "$top/full/saved"; leave' EXIT
start -n 2 --checkpoint-dir saved "$solver"
proceed
save
used=$(du -sk saved | cut -f 1)
for more in 100 $((used * 9 / 10)); do
    mount -o "remount,size=$((used + more))k" saved
    ask 'goes on without a new checkpoint'
    prints $'ferry-checkpoint-1\nferry-lock\nferry-manifest' ls saved
    proceed
done
has_said 'No space left on device' 2
crash
restart
finish -n 2
