// mpi: ranks=4 verbs env=FERRY_IB_RINGS=1
// Three peers compete for one ring, which follows the busy one, and all keep their order.
#include "device.h"

enum { ROUNDS = 50 };

// Testing keeps a rank awake, and so lets it keep its ring.
static void receive_awake(int *value, int from) {
    MPI_Request request;
    MPI_Irecv(value, 1, MPI_INT, from, 0, MPI_COMM_WORLD, &request);
    for (int done = 0; !done;)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
}

int main(void) {
    MPI_Init(NULL, NULL);
    int me = world_rank(), value;
    flood(64);
    for (int busy = 1; busy < 4; busy++) {
        long sends = 0;
        // A peer takes the ring once it has been twice as busy as the one before.
        int rounds = (int[]){150, 450, 1100}[busy - 1];
        for (int i = 0; i < rounds + ROUNDS && (me == 0 || me == busy); i++) {
            if (i == rounds && me == 0)
                sends = counter("rdma_sends");
            if (me == 0)
                MPI_Send(&i, 1, MPI_INT, busy, 0, MPI_COMM_WORLD);
            receive_awake(&value, busy - me);
            CHECK_EQ(value, i);
            if (me != 0)
                MPI_Send(&i, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
        }
        if (me == 0) {
            CHECK(counter("rdma_sends") - sends < ROUNDS / 2);
            if (busy < 3)
                MPI_Send(NULL, 0, MPI_INT, busy + 1, 1, MPI_COMM_WORLD);
        } else if (me == busy + 1) {
            MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    flood(64);
    return MPI_Finalize();
}
