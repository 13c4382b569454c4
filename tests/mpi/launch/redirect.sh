# mpi:
# mpiexec moves a program from another library of its ABI to Ferry, and disturbs no other.
source "$TESTS/check.sh"

cat >version.c <<'END'
#include <stdio.h>
int MPI_Get_library_version(char *, int *);
int main(void) {
    char text[8192];
    int length;
    MPI_Get_library_version(text, &length);
    return printf("%.5s\n", text) < 0;
}
END
cat >other.c <<'END'
#include <string.h>
int MPI_Get_library_version(char *text, int *length) { return !strcpy(text, "Other"); }
END
cat >tool.c <<'END'
#include <stdio.h>
int PMPI_Get_library_version(char *, int *);
int MPI_Get_library_version(char *text, int *length) {
    printf("tool ");
    return PMPI_Get_library_version(text, length);
}
END
mkdir other
for name in libmpi.so.12 libmpi.so.0 libmpich.so.12 libmpi.so.40; do
    cc -shared -fPIC -o other/$name -Wl,-soname,$name other.c
    cc -o on-$name version.c other/$name -Wl,-rpath,"$PWD/other" -Wl,--disable-new-dtags
    prints Other mpiexec -no-redirect ./on-$name
done
prints $'Ferry\nFerry\nFerry' mpiexec ./on-libmpi.so.12 : ./on-libmpi.so.0 : ./on-libmpich.so.12
prints Ferry mpiexec -launcher fork -host elsewhere -envnone sh -c ./on-libmpi.so.12
prints Other mpiexec mpiexec -no-redirect ./on-libmpi.so.12
ends 126 "built for Open MPI's own ABI" mpiexec -n 2 ./on-libmpi.so.40

cc -shared -fPIC -o other/libtool.so tool.c
cc -o traced version.c -Wl,--no-as-needed,--allow-shlib-undefined other/libtool.so other/libmpi.so.12
prints 'tool Ferry' mpiexec ./traced

[[ $(mpiexec cat /proc/self/maps) != *libmpi* ]] || fail "a plain program got the library"
# A program from our own mpicc is left to its RUNPATH, and so to LD_LIBRARY_PATH.
mpicc -o ours version.c
prints Ferry mpiexec ./ours
prints Other mpiexec -genv LD_LIBRARY_PATH "$PWD/other" ./ours
