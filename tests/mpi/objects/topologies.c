// mpi: ranks=6
// Grids and graphs, as their queries report them.
#include "check.h"

static void grid(int rank) {
    int dims[2] = {0}, periods[2] = {0, 1}, coords[2], below, above, result;
    MPI_Comm comm, column;
    MPI_Dims_create(6, 2, dims);
    CHECK(dims[0] == 3 && dims[1] == 2);
    MPI_Cart_create(MPI_COMM_WORLD, 2, dims, periods, 1, &comm);
    MPI_Cart_get(comm, 2, dims, periods, coords);
    CHECK(coords[0] == rank / 2 && coords[1] == rank % 2 && !periods[0] && periods[1]);
    MPI_Cart_shift(comm, 0, 1, &below, &above);
    CHECK_EQ(below, rank < 2 ? MPI_PROC_NULL : rank - 2);
    CHECK_EQ(above, rank > 3 ? MPI_PROC_NULL : rank + 2);
    MPI_Cart_rank(comm, (int[]){2, -1}, &result);
    CHECK_EQ(result, 5);
    CHECK_ERROR(MPI_Cart_rank(comm, (int[]){3, 0}, &result), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Graphdims_get(comm, &below, &above), MPI_ERR_TOPOLOGY);
    MPI_Cart_sub(comm, (int[]){1, 0}, &column);
    MPI_Allreduce(&rank, &result, 1, MPI_INT, MPI_SUM, column);
    CHECK_EQ(result, 6 + 3 * (rank % 2));
    MPI_Comm_free(&column);
    MPI_Comm_free(&comm);
    comm = MPI_COMM_SELF;
    CHECK_ERROR(MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){7}, periods, 0, &comm), MPI_ERR_ARG);
    CHECK(comm == MPI_COMM_NULL);
    CHECK_ERROR(MPI_Dims_create(6, 2, (int[]){4, 0}), MPI_ERR_DIMS);
}

static void star(int rank) {
    MPI_Comm comm, copy;
    int kind, neighbours[2];
    MPI_Graph_create(MPI_COMM_WORLD, 3, (int[]){2, 3, 4}, (int[]){2, 1, 0, 0}, 0, &comm);
    CHECK_EQ(comm == MPI_COMM_NULL, rank > 2);
    if (rank > 2)
        return;
    MPI_Comm_dup(comm, &copy);
    MPI_Comm_free(&comm);
    MPI_Topo_test(copy, &kind);
    CHECK_EQ(kind, MPI_GRAPH);
    MPI_Graph_neighbors(copy, 0, 2, neighbours);
    CHECK(neighbours[0] == 2 && neighbours[1] == 1);
    MPI_Comm_free(&copy);
}

// The last rank describes a whole ring, whose edges weigh as much as their source.
static void ring(int rank) {
    int sources[] = {0, 1, 2, 3, 4, 5}, degrees[] = {1, 1, 1, 1, 1, 1}, next[] = {1, 2, 3, 4, 5, 0};
    int in, out, weighted, in_weight, out_weight;
    MPI_Comm comm;
    MPI_Dist_graph_create(MPI_COMM_WORLD, rank == 5 ? 6 : 0, sources, degrees, next,
                          rank == 5 ? sources : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &comm);
    MPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    CHECK(in == 1 && out == 1 && weighted);
    MPI_Dist_graph_neighbors(comm, 1, &in, &in_weight, 1, &out, &out_weight);
    CHECK(in == (rank + 5) % 6 && in_weight == in && out == next[rank] && out_weight == rank);
    MPI_Comm_free(&comm);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    grid(world_rank());
    star(world_rank());
    ring(world_rank());
    return MPI_Finalize();
}
