// mpi: ranks=2
// A rank that has used a session stays in its job, but MPI_Finalize still gives its buffers back.
#include "check.h"
#include <unistd.h>

enum { BYTES = 1 << 20, ROOM = BYTES + MPI_BSEND_OVERHEAD };

static char data[BYTES], buffers[2][ROOM];

int main(void) {
    MPI_Session session;
    MPI_Comm comms[2] = {MPI_COMM_WORLD};
    MPI_Init(NULL, NULL);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Session_finalize(&session);
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[1]);
    MPI_Buffer_attach(buffers[0], ROOM);
    MPI_Comm_attach_buffer(comms[1], buffers[1], ROOM);
    for (int i = 0; i < 2; i++) {
        if (world_rank() == 0) {
            memset(data, 'a' + i, BYTES);
            MPI_Bsend(data, BYTES, MPI_CHAR, 1, 0, comms[i]);
            continue;
        }
        // A sender that did not wait would have overwritten its buffers by now.
        usleep(20000);
        MPI_Recv(data, BYTES, MPI_CHAR, 0, 0, comms[i], MPI_STATUS_IGNORE);
        for (int at = 0; at < BYTES; at++)
            CHECK_EQ(data[at], 'a' + i);
    }
    MPI_Finalize();
    memset(buffers, 0, sizeof buffers);
    return 0;
}
