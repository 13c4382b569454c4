// mpi: ranks=2 one-host
// Running out of descriptors is an error with its cause, which spoils nothing.
#define _GNU_SOURCE
#include "check.h"
#include <sys/resource.h>

static int refusing;

static void check_outcome(int code, const char *call) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    if (refusing ? !strcasestr(text, "too many open files") : code != MPI_SUCCESS)
        FAIL("%s gave \"%s\"", call, text);
}

#define ATTEMPT(call) check_outcome(call, #call)

int main(void) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Info none = MPI_INFO_NULL;
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    struct rlimit plenty;
    getrlimit(RLIMIT_NOFILE, &plenty);
    for (refusing = 1; refusing >= 0; refusing--) {
        struct rlimit limit = {refusing ? 3 : plenty.rlim_cur, plenty.rlim_max};
        CHECK_EQ(setrlimit(RLIMIT_NOFILE, &limit), 0);
        // Memory that the ranks share takes none.
        MPI_Win win;
        char *memory;
        CHECK_EQ(MPI_Win_allocate_shared(1 << 20, 1, none, world, &memory, &win), MPI_SUCCESS);
        MPI_Win_free(&win);
        for (int i = 0; i < 200; i++) {
            int sum = 1;
            CHECK_EQ(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, world), MPI_SUCCESS);
            CHECK_EQ(sum, 2);
        }
        MPI_File file;
        char port[MPI_MAX_PORT_NAME];
        ATTEMPT(MPI_File_open(world, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, none, &file));
        ATTEMPT(MPI_Open_port(none, port));
        if (!refusing) {
            MPI_Close_port(port);
            MPI_File_close(&file);
        }
    }
    return MPI_Finalize();
}
