// ferry-info: prints what this installation is, what this host offers, and every setting.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glob.h>
#include <ifaddrs.h>
#include <mpi.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { TEXT = 8192, WIDTH = 90 };

static void heading(const char *title) { printf("%-12s", title); }

static void print_libraries(void) {
    static const char *const libraries[][2] = {{"libmpi.so.12", "MPICH ABI"},
                                               {"libmpifort.so.12", "Fortran"},
                                               {"libmpi_abi.so.1", "standard ABI"}};
    char text[TEXT];
    int length;
    MPI_Get_library_version(text, &length);
    puts(text);

    Dl_info loaded;
    const char *end;
    if (!dladdr(dlsym(RTLD_NEXT, "PMPI_Init"), &loaded) || !(end = strrchr(loaded.dli_fname, '/')))
        return;
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) {
        int folder = (int)(end - loaded.dli_fname);
        snprintf(text, sizeof text, "%.*s/%s", folder, loaded.dli_fname, libraries[i][0]);
        heading(i == 0 ? "Libraries" : "");
        printf("%s: %s\n", libraries[i][1], access(text, R_OK) == 0 ? text : "not installed");
    }
}

static void print_transports(void) {
    heading("Transports");
    puts("shm: this host's memory");

    heading("");
    printf("tcp:");
    struct ifaddrs *interfaces = NULL;
    getifaddrs(&interfaces);
    for (struct ifaddrs *each = interfaces; each; each = each->ifa_next)
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_PACKET && each->ifa_flags & IFF_UP)
            printf(" %s", each->ifa_name);
    freeifaddrs(interfaces);
    putchar('\n');

    heading("");
    printf("ib:");
    glob_t devices;
    glob("/sys/class/infiniband/*", 0, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc; i++)
        printf(" %s", strrchr(devices.gl_pathv[i], '/') + 1);
    puts(devices.gl_pathc ? "" : " no device");
    globfree(&devices);
}

// Each file that matches lists the CPUs of one part, starting with the lowest. A part is counted
// at the file of that CPU.
static int count_parts(const char *file) {
    char pattern[256];
    snprintf(pattern, sizeof pattern, "/sys/devices/system/cpu/cpu[0-9]*/%s", file);
    glob_t found;
    glob(pattern, 0, NULL, &found);
    int parts = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *list = fopen(found.gl_pathv[i], "r");
        int cpu, lowest;
        if (list && fscanf(list, "%d", &lowest) == 1 &&
            sscanf(found.gl_pathv[i], "/sys/devices/system/cpu/cpu%d", &cpu) == 1)
            parts += cpu == lowest;
        if (list)
            fclose(list);
    }
    globfree(&found);
    return parts;
}

static void print_topology(void) {
    glob_t nodes;
    glob("/sys/devices/system/node/node[0-9]*", 0, NULL, &nodes);
    heading("Topology");
    printf("packages %d, NUMA nodes %zu, L3 caches %d, cores %d, CPUs %ld",
           count_parts("topology/core_siblings_list"), nodes.gl_pathc,
           count_parts("cache/index3/shared_cpu_list"),
           count_parts("topology/thread_siblings_list"), sysconf(_SC_NPROCESSORS_ONLN));
    globfree(&nodes);
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        printf(" (%d allowed)", CPU_COUNT(&allowed));
    putchar('\n');
}

static void print_wrapped(char *text) {
    size_t column = WIDTH;
    for (char *word = strtok(text, " "); word; word = strtok(NULL, " ")) {
        if (column + strlen(word) >= WIDTH)
            column = (size_t)printf("\n   ");
        column += (size_t)printf(" %s", word);
    }
    putchar('\n');
}

static void print_settings(void) {
    int provided, settings;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_cvar_get_num(&settings);
    puts("\nSettings");
    for (int index = 0; index < settings; index++) {
        char name[TEXT], help[TEXT], value[TEXT];
        int name_room = TEXT, help_room = TEXT, count;
        MPI_T_cvar_handle handle;
        MPI_T_cvar_get_info(index, name, &name_room, NULL, NULL, NULL, help, &help_room, NULL,
                            NULL);
        MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
        MPI_T_cvar_read(handle, value);
        MPI_T_cvar_handle_free(&handle);
        printf("%s=%s", name, value);
        print_wrapped(help);
    }
    MPI_T_finalize();
}

int main(int argc, char **argv) {
    if (argc > 1) {
        int asked = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0;
        fputs("Usage: ferry-info\nPrints Ferry's version and libraries, this host's transports and "
              "topology, and every setting.\n",
              asked ? stdout : stderr);
        return asked ? 0 : 2;
    }
    print_libraries();
    print_transports();
    print_topology();
    print_settings();
    return 0;
}
