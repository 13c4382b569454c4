// mpi: ranks=4 verbs env=FERRY_IB_RINGS=1
// Three peers compete for one ring, which follows the busy one, and all keep their order.
#include "device.h"

enum { BATCH = 40, MOST_BATCHES = 100, STOP = -1 };

// Testing keeps a rank awake, and so lets it keep its ring.
static int receive_awake(int from) {
    int value, done = 0;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, from, 0, MPI_COMM_WORLD, &request);
    while (!done)
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    return value;
}

// Goes on until the messages in both directions are RDMA writes, which are not counted as sends.
static void keep_busy(int peer) {
    MPI_Send(NULL, 0, MPI_INT, peer, 1, MPI_COMM_WORLD);
    for (long batch = 0, before = 0, after = BATCH; after - before > BATCH / 4; batch++) {
        CHECK(batch < MOST_BATCHES);
        before = counter("rdma_sends");
        for (int i = 0; i < BATCH; i++) {
            MPI_Send(&i, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
            CHECK_EQ(receive_awake(peer), i);
        }
        after = counter("rdma_sends");
    }
    MPI_Send(&(int){STOP}, 1, MPI_INT, peer, 0, MPI_COMM_WORLD);
}

int main(void) {
    MPI_Init(NULL, NULL);
    if (world_rank() == 0) {
        for (int peer = 1; peer < 4; peer++)
            keep_busy(peer);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int value; (value = receive_awake(0)) != STOP;)
            MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    flood(64);
    return MPI_Finalize();
}
