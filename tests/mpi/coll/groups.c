// mpi: ranks=2,5
// Collectives between two groups, and among the neighbours of a grid.
#include "forms.h"

static void between_groups(void) {
    int side = world_rank() % 2, rank = world_rank() / 2, peers, size, all[8], mine[8], got = -1;
    MPI_Comm half, inter;
    MPI_Comm_split(MPI_COMM_WORLD, side, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !side, 7, &inter);
    MPI_Comm_remote_size(inter, &peers);
    MPI_Comm_size(inter, &size);
    int me = world_rank(), their_sum = peers * (peers - 1) + peers * !side;
    int last = (side ? peers : size) - 1, root = side           ? last
                                                 : rank == last ? MPI_ROOT
                                                                : MPI_PROC_NULL;
    for (int r = 0; r < 8; r++)
        mine[r] = 10 * me + r;

    CALL(Barrier, barrier, inter);
    CALL(Bcast, bcast, side ? &got : &me, 1, MPI_INT, root, inter);
    CHECK_EQ(got, side ? 2 * last : -1);
    CALL(Scatter, scatter, mine, 1, MPI_INT, &got, 1, MPI_INT, root, inter);
    CHECK_EQ(got, side ? 20 * last + rank : -1);
    CALL(Reduce, reduce, &me, &got, 1, MPI_INT, MPI_SUM, root, inter);
    if (root == MPI_ROOT)
        CHECK_EQ(got, their_sum);
    CALL(Gather, gather, &me, 1, MPI_INT, all, 1, MPI_INT, root, inter);
    for (int r = 0; r < peers && root == MPI_ROOT; r++)
        CHECK_EQ(all[r], 2 * r + 1);
    CALL(Allreduce, allreduce, &me, &got, 1, MPI_INT, MPI_SUM, inter);
    CHECK_EQ(got, their_sum);
    CALL(Alltoall, alltoall, mine, 1, MPI_INT, all, 1, MPI_INT, inter);
    for (int r = 0; r < peers; r++)
        CHECK_EQ(all[r], 10 * (2 * r + !side) + rank);
    CALL(Allgather, allgather, &me, 1, MPI_INT, all, 1, MPI_INT, inter);
    for (int r = 0; r < peers; r++)
        CHECK_EQ(all[r], 2 * r + !side);
    CALL(Reduce_scatter_block, reduce_scatter_block, mine, all, peers, MPI_INT, MPI_SUM, inter);
    for (int i = 0; i < peers; i++)
        CHECK_EQ(all[i], 10 * their_sum + peers * (rank * peers + i));
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

// A ring, on which both neighbours may be one rank, by an open axis of length one.
static void among_neighbours(void) {
    int rank = world_rank(), size = world_size(), out[4], in[4] = {-1, -1, -1, -1};
    int below = (rank + size - 1) % size, above = (rank + 1) % size;
    int ones[] = {1, 1, 1, 1}, order[] = {0, 1, 2, 3}, swapped[] = {1, 0, 2, 3};
    MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT, MPI_INT};
    MPI_Aint bytes[] = {0, 4, 8, 12}, addresses[4];
    MPI_Comm grid;
    MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){size, 1}, (int[]){1, 0}, 0, &grid);
    for (int i = 0; i < 4; i++)
        out[i] = 10 * rank + i, MPI_Get_address(&out[i], &addresses[i]);

    CALL(Neighbor_allgather, neighbor_allgather, &rank, 1, MPI_INT, in, 1, MPI_INT, grid);
    CHECK(in[0] == below && in[1] == above);
    CALL(Neighbor_alltoall, neighbor_alltoall, out, 1, MPI_INT, in, 1, MPI_INT, grid);
    CHECK(in[0] == 10 * below + 1 && in[1] == 10 * above);
    CALL(Neighbor_allgatherv, neighbor_allgatherv, &rank, 1, MPI_INT, in, ones, swapped, MPI_INT,
         grid);
    CHECK(in[1] == below && in[0] == above);
    CALL(Neighbor_alltoallv, neighbor_alltoallv, out, ones, order, MPI_INT, in, ones, swapped,
         MPI_INT, grid);
    CHECK(in[1] == 10 * below + 1 && in[0] == 10 * above);
    CALL(Neighbor_alltoallw, neighbor_alltoallw, MPI_BOTTOM, ones, addresses, types, in, ones,
         bytes, types, grid);
    CHECK(in[0] == 10 * below + 1 && in[1] == 10 * above && in[2] == -1 && in[3] == -1);
    MPI_Comm_free(&grid);
}

int main(void) {
    MPI_Init(NULL, NULL);
    for (form = 0; form < FORMS; form++)
        between_groups(), among_neighbours();
    return MPI_Finalize();
}
