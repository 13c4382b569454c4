# mpi:
# The libraries load nothing but the C runtime, and all their names lead to one copy of the state.
source "$TESTS/check.sh"

for library in libmpi.so.12 libmpi_abi.so.1; do
    readelf -d "$PREFIX/lib/$library" >dynamic
    ends 0 "SONAME*[[]$library]" cat dynamic
    if grep NEEDED dynamic | grep -vE '\[(libc|libm|ld-linux.*)\.so'; then fail "$library needs more"; fi
done

cat >names.c <<'END'
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>
int main(int argc, char **argv) {
    MPI_Init(NULL, NULL);
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        int flag = 0, (*initialized)(int *) = library ? dlsym(library, "PMPI_Initialized") : NULL;
        if (!initialized || initialized(&flag) || !flag)
            return i;
    }
    return MPI_Finalize();
}
END
mpicc names.c -o names -ldl
./names libmpi{,ch}{,fort,cxx}.so.12

cat >twice.c <<'END'
#include <dlfcn.h>
#include <mpi.h>
#include <stddef.h>
int main(void) {
    MPI_Init(NULL, NULL);
    int (*init)(int *, char ***) = dlsym(dlopen("libmpi_abi.so.1", RTLD_NOW), "MPI_Init");
    return init(NULL, NULL);
}
END
mpicc twice.c -o twice -ldl
ends 62 "MPI_Init: MPI already runs in libmpi.so.12" ./twice
