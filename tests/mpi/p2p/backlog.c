// mpi: ranks=2 heavy
// A late message is received first while 2 GB of earlier sends wait, and the receiver stays small.
#include "check.h"
#include <sys/resource.h>

static long peak_kb(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void overtake(int bytes, int tag) {
    int count = (int)((2L << 30) / bytes), late = 42;
    char *data = malloc(bytes);
    memset(data, world_rank() == 0 ? tag : 0, bytes);
    if (world_rank() == 0) {
        MPI_Request *requests = malloc(count * sizeof *requests);
        for (int i = 0; i < count; i++)
            MPI_Isend(data, bytes, MPI_BYTE, 1, tag, MPI_COMM_WORLD, &requests[i]);
        MPI_Send(&late, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
        for (int i = 0; i < count; i++)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        free(requests);
    } else {
        long before = peak_kb();
        late = 0;
        MPI_Recv(&late, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQ(late, 42);
        printf("%d messages of %d bytes: the receiver grew by %ld kB\n", count, bytes,
               peak_kb() - before);
        CHECK(peak_kb() - before < 100000);
        // Most are truncated to nothing, which spares the test the copying.
        for (int i = 0; i < count; i++) {
            data[bytes - 1] = 0;
            int whole = i % (count / 64) == 0;
            CHECK_ERROR(MPI_Recv(data, whole ? bytes : 0, MPI_BYTE, 0, tag, MPI_COMM_WORLD,
                                 MPI_STATUS_IGNORE),
                        whole ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
            CHECK_EQ(data[bytes - 1], whole ? tag : 0);
        }
    }
    free(data);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    overtake(1 << 20, 1);
    overtake(16 << 10, 2);
    return MPI_Finalize();
}
