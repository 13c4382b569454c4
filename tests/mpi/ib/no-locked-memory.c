// mpi: ranks=2 verbs fails="only 64 KiB of memory may be locked: raise ulimit -l"
// A limit that leaves no room for buffers is named.
#include "limit.h"

int main(void) {
    limit_locked_memory(64 << 10);
    MPI_Init(NULL, NULL);
    return MPI_Finalize();
}
