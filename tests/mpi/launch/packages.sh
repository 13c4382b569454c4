# mpi: seconds=180
# Each package, unpacked away from the checkout, builds and runs a job for a user who is not root.
source "$TESTS/check.sh"

place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
"$XTASK" pack "$PREFIX" "$place"
cp "$TESTS/../../examples/halo.c" "$place"
cd "$place" || exit
mkdir -m 777 out
chmod go+rX .
as_user=()
if [[ $(</proc/self/uid_map) == *4294967295* ]] && ((EUID == 0)); then
    as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
fi

# runs NAME BIN [SUFFIX]
runs() {
    local user=("${as_user[@]}" env -i PATH=/usr/bin:/bin)
    "${user[@]}" "$2/mpicc${3-}" halo.c -o "out/$1" -lm
    [[ $(ldd "out/$1") == *"$place/$1/"*libmpi.so.12* ]] || fail "$1 links another library"
    "${user[@]}" "$2/mpiexec${3-}" -n 2 "out/$1"
}

mkdir tar
tar -xf ./*.tar.gz -C tar --strip-components=1
runs tar tar/bin
if command -v dpkg-deb >/dev/null; then
    dpkg-deb --extract ./*.deb deb
    runs deb deb/usr/bin .ferry
    [[ -s deb/usr/share/man/man1/mpiexec.ferry.1 ]] || fail "the package has no manual page"
fi
if command -v python3 >/dev/null; then
    python3 -m venv wheel
    wheel/bin/pip install --quiet --no-index --disable-pip-version-check ./*.whl
    runs wheel wheel/bin
    prints True wheel/bin/python -c '
from ctypes import CDLL, c_void_p, cast
found = {cast(CDLL(f"wheel/lib/{name}.so.12").MPI_Init, c_void_p).value for name in ("libmpi", "libmpich")}
print(len(found) == 1)'
fi
