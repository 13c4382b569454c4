// mpi: ranks=1 one-host fails="rank 0: out of memory: the library needs"
// Where no call can return the error, running out of memory ends the job with the cause.
#include "check.h"
#include <sys/resource.h>

int main(void) {
    static char data[1 << 12];
    MPI_Request request;
    MPI_Init(NULL, NULL);
    struct rlimit limit = {1, RLIM_INFINITY};
    CHECK_EQ(setrlimit(RLIMIT_AS, &limit), 0);
    for (;;)
        MPI_Irecv(data, sizeof data, MPI_BYTE, 0, 0, MPI_COMM_SELF, &request);
}
