// An LD_AUDIT library that makes the loader take Ferry's libraries for those of the same ABI.
//
// Unlike a search path it wins over an RPATH, and unlike a preload it leaves alone programs that
// ask for no MPI library, and the order in which a PMPI tool is linked. It is in every process of a
// job, so it needs no C library: a second copy would have to be loaded for it.
//
// When mpiexec names a layer, a program that asks for libmpi gets an empty library of that name
// from `layered/`, which needs first the layer and then the real one. So the layer's functions come
// after those of the program and its tools, and before libmpi's.
#define _GNU_SOURCE
#include <link.h>
#include <linux/limits.h>
#include <stddef.h>
#include <sys/syscall.h>

#define OWN_NAME "libferry-redirect.so"
#define NAME_ROOM 32

static const struct {
    char asked[NAME_ROOM], given[NAME_ROOM];
} names[] = {
    {"libmpi.so", "libmpi.so.12"},
    {"libmpi.so.12", "libmpi.so.12"},
    {"libmpich.so.12", "libmpi.so.12"},
    {"libmpifort.so.12", "libmpifort.so.12"},
    {"libmpichfort.so.12", "libmpifort.so.12"},
    {"libmpicxx.so.12", "libmpicxx.so.12"},
    {"libmpichcxx.so.12", "libmpicxx.so.12"},
    // MVAPICH 4 and development builds of MPICH.
    {"libmpi.so.0", "libmpi.so.12"},
    {"libmpifort.so.0", "libmpifort.so.12"},
    {"libmpicxx.so.0", "libmpicxx.so.12"},
    {"libmpi_abi.so", "libmpi_abi.so.1"},
    {"libmpi_abi.so.1", "libmpi_abi.so.1"},
};

// For each ABI: its library, the empty one, and the name under which that needs the real one.
static const struct {
    char real[NAME_ROOM], empty[NAME_ROOM], beneath[NAME_ROOM];
} abis[] = {
    {"libmpi.so.12", "layered/libmpi.so.12", "ferry-beneath"},
    {"libmpi_abi.so.1", "layered/libmpi_abi.so.1", "ferry-beneath-abi"},
};
#define ABIS (sizeof abis / sizeof *abis)

// The layer's file name, or nothing. The empty libraries need it as "ferry-layer".
static char layer[NAME_ROOM];

static const char open_mpi_names[][NAME_ROOM] = {"libmpi.so.20", "libmpi.so.40"};

static const char open_mpi_message[] =
    "mpiexec: this program was built for Open MPI's own ABI, which Ferry does not have. Rebuild it "
    "with Ferry's mpicc, or use a build for MPICH or the standard ABI (-no-redirect runs it as it "
    "is, each process as a job of its own).\n";

// This library's directory, and the place in it for a file's name.
static char path[PATH_MAX + NAME_ROOM];
static char *file_name;

// What follows `prefix` in `text`, or null if `text` does not start so.
static const char *after(const char *text, const char *prefix) {
    while (*prefix)
        if (*text++ != *prefix++)
            return NULL;
    return text;
}

static int same(const char *a, const char *b) { return (a = after(a, b)) && !*a; }

static void copy_name(char *to, const char *name) {
    for (size_t i = 0; i < NAME_ROOM - 1 && *name; i++)
        *to++ = *name++;
    *to = 0;
}

static char *path_of(const char *name) {
    copy_name(file_name, name);
    return path;
}

static void system_call(long number, long a, long b, long c) {
#if defined(__x86_64__)
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
#elif defined(__aarch64__)
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a;
    register long x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
#else
#error "system calls are written for x86-64 and AArch64"
#endif
}

// Finds this library in the list that named it. glibc gives constructors the environment.
__attribute__((constructor)) static void find_directory(int argc, char **argv, char **variables) {
    (void)argc, (void)argv;
    const char *list = NULL, *name;
    for (; variables && *variables; variables++) {
        list = list ? list : after(*variables, "LD_AUDIT=");
        if ((name = after(*variables, "FERRY_HOST_LAYER=")))
            copy_name(layer, name);
    }
    for (size_t length = 0; list && *list && length < PATH_MAX && !file_name; list++) {
        path[length] = *list;
        length = *list == ':' ? 0 : length + 1;
        if (after(list, "/" OWN_NAME))
            file_name = path + length;
    }
}

unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned stage) {
    (void)cookie;
    if (stage != LA_SER_ORIG || !file_name)
        return (char *)name;
    const char *base = name;
    for (const char *letter = name; *letter; letter++)
        if (*letter == '/')
            base = letter + 1;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (same(base, names[i].asked)) {
            for (size_t j = 0; j < ABIS; j++)
                if (*layer && same(names[i].given, abis[j].real))
                    return path_of(abis[j].empty);
            return path_of(names[i].given);
        }
    if (same(name, "ferry-layer"))
        return path_of(layer);
    for (size_t i = 0; i < ABIS; i++)
        if (same(name, abis[i].beneath))
            return path_of(abis[i].real);
    for (size_t i = 0; i < sizeof open_mpi_names / sizeof *open_mpi_names; i++)
        if (same(base, open_mpi_names[i])) {
            system_call(SYS_write, 2, (long)open_mpi_message, sizeof open_mpi_message - 1);
            system_call(SYS_exit_group, 126, 0, 0);
        }
    return (char *)name;
}
