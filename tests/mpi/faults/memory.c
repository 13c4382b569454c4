// mpi: ranks=1 one-host
// Running out of memory is an error with its cause, and the program can go on once it frees some.
#include "check.h"
#include <sys/resource.h>
#include <unistd.h>

enum { MOST = 1 << 20 };

static void check_refusal(int code, const char *call) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, text, &length);
    if (!strstr(text, call) || !strstr(text, "MPI_ERR_NO_MEM"))
        FAIL("%s gave \"%s\"", call, text);
}

// Makes objects until that fails, frees them, and makes one more.
#define EXHAUST(Type, release, create, ...)                                                        \
    do {                                                                                           \
        static Type all[MOST];                                                                     \
        Type *it = all;                                                                            \
        int code;                                                                                  \
        while ((code = create(__VA_ARGS__)) == MPI_SUCCESS)                                        \
            CHECK(++it < all + MOST);                                                              \
        check_refusal(code, #create);                                                              \
        while (it > all)                                                                           \
            CHECK_EQ(release(--it), MPI_SUCCESS);                                                  \
        CHECK_EQ(create(__VA_ARGS__), MPI_SUCCESS);                                                \
        CHECK_EQ(release(it), MPI_SUCCESS);                                                        \
    } while (0)

static void allow_more(size_t bytes) {
    FILE *file = fopen("/proc/self/statm", "r");
    size_t pages;
    CHECK(file && fscanf(file, "%zu", &pages) == 1);
    fclose(file);
    struct rlimit limit = {pages * getpagesize() + bytes, RLIM_INFINITY};
    CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);
}

int main(void) {
    static int places[256];
    static char large[1 << 29];
    MPI_Comm self = MPI_COMM_SELF;
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN);
    for (int i = 0; i < 256; i++)
        places[i] = i * i;

    allow_more(16 << 20);
    void *memory;
    MPI_Win win;
    check_refusal(MPI_Alloc_mem(sizeof large, MPI_INFO_NULL, &memory), "MPI_Alloc_mem");
    check_refusal(MPI_Win_allocate(sizeof large, 1, MPI_INFO_NULL, self, &memory, &win),
                  "MPI_Win_allocate");
    check_refusal(
        MPI_Sendrecv_replace(large, sizeof large, MPI_BYTE, 0, 0, 0, 0, self, MPI_STATUS_IGNORE),
        "MPI_Sendrecv_replace");
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    check_refusal(MPI_Bsend(large, sizeof large, MPI_BYTE, 0, 0, self), "MPI_Bsend");

    EXHAUST(MPI_Datatype, MPI_Type_free, MPI_Type_create_indexed_block, 256, 1, places, MPI_INT,
            it);
    allow_more(16 << 20);
    EXHAUST(MPI_Comm, MPI_Comm_free, MPI_Comm_dup, self, it);
    allow_more(16 << 20);
    EXHAUST(MPI_Request, MPI_Request_free, MPI_Recv_init, NULL, 0, MPI_INT, 0, 0, self, it);
    return MPI_Finalize();
}
