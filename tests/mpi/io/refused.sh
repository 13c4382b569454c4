# mpi:
# A full disk and a denied permission, on a small tmpfs in a mount namespace of the test's own.

if ! unshare -rm true; then
    echo "needs user and mount namespaces"
    exit 77
fi
mpicc -I "$TESTS" "$TESTS/io/programs/refused.c" -o refused
mkdir small
# Without its capabilities the namespace's root obeys permissions.
unshare -rm sh -ec '
    mount -t tmpfs -o size=256k tmpfs small
    touch small/locked
    chmod 0 small/locked
    setpriv --bounding-set=-all --inh-caps=-all mpiexec -n 2 ./refused'
