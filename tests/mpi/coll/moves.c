// mpi: ranks=1,2,5
// The collectives that move data, in every form, before and after shared memory is set up.
#include "forms.h"

enum { MOST = 8 };
static int rank, size;
static MPI_Datatype sparse; // one int in every two

// What `from` sends to `to`, as item `item`.
static int value(int from, int to, int item) { return (from * MOST + to) * 100000 + item; }

static void fill(int *block, int n, int from, int to) {
    for (int i = 0; i < n; i++)
        block[i] = value(from, to, i);
}

// Checks a block with an item in every `stride` ints, and spoils it for the next call.
static void expect(int *block, int stride, int n, int from, int to) {
    for (int i = 0; i < n; i++, block += stride) {
        CHECK_EQ(*block, value(from, to, i));
        *block = -1;
    }
}

static void even(int n, int root, int *out, int *in, MPI_Comm comm) {
    CALL(Barrier, barrier, comm);
    fill(out, n, rank, 0);
    CALL(Bcast, bcast, rank == root ? out : in, n, rank == root ? MPI_INT : sparse, root, comm);
    if (rank != root)
        expect(in, 2, n, root, 0);

    CALL(Gather, gather, out, n, MPI_INT, rank == root ? in : NULL, rank == root ? n : -1,
         rank == root ? sparse : MPI_DATATYPE_NULL, root, comm);
    for (int r = 0; r < size && rank == root; r++)
        expect(in + 2 * r * n, 2, n, r, 0);
    CALL_C(Allgather, allgather, out, n, MPI_INT, in, n, sparse, comm);
    for (int r = 0; r < size; r++)
        expect(in + 2 * r * n, 2, n, r, 0);
    fill(in + rank * n, n, rank, 0);
    CALL(Allgather, allgather, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, n, MPI_INT, comm);
    for (int r = 0; r < size; r++)
        expect(in + r * n, 1, n, r, 0);

    for (int r = 0; r < size; r++)
        fill(out + r * n, n, rank, r);
    CALL(Scatter, scatter, out, n, MPI_INT, rank == root ? MPI_IN_PLACE : in, n, sparse, root,
         comm);
    if (rank != root)
        expect(in, 2, n, root, rank);
    CALL(Alltoall, alltoall, out, n, MPI_INT, in, n, sparse, comm);
    for (int r = 0; r < size; r++)
        expect(in + 2 * r * n, 2, n, r, rank);
    CALL(Alltoall, alltoall, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, n, MPI_INT, comm);
    for (int r = 0; r < size; r++)
        expect(out + r * n, 1, n, r, rank);
}

// Blocks lie in reverse order, and those of odd ranks, or between odd and even ones, are empty.
static void uneven(int n, int root, int *out, int *in, MPI_Comm comm) {
    int counts[MOST], pairs[MOST], places[MOST], bytes[MOST], mine = rank % 2 ? 0 : n;
    MPI_Count wide_counts[MOST];
    MPI_Aint wide_places[MOST];
    MPI_Datatype types[MOST];
    for (int r = 0; r < size; r++) {
        wide_counts[r] = counts[r] = r % 2 ? 0 : n;
        wide_places[r] = places[r] = (size - 1 - r) * n;
        pairs[r] = (r + rank) % 2 ? 0 : n;
        bytes[r] = places[r] * (int)sizeof(int);
        types[r] = pairs[r] ? MPI_INT : MPI_DATATYPE_NULL;
    }
    fill(out, n, rank, 0);
    CALL(Gatherv, gatherv, out, mine, MPI_INT, in, rank == root ? counts : NULL,
         rank == root ? places : NULL, sparse, root, comm);
    for (int r = 0; r < size && rank == root; r++)
        expect(in + 2 * places[r], 2, counts[r], r, 0);
    CALL_C(Allgatherv, allgatherv, out, mine, MPI_INT, in, wide_counts, wide_places, MPI_INT, comm);
    for (int r = 0; r < size; r++)
        expect(in + places[r], 1, counts[r], r, 0);

    for (int r = 0; r < size; r++)
        fill(out + places[r], n, rank, r);
    CALL(Scatterv, scatterv, out, counts, places, MPI_INT, in, mine, sparse, root, comm);
    expect(in, 2, mine, root, rank);
    CALL(Alltoallv, alltoallv, out, pairs, places, MPI_INT, in, pairs, places, sparse, comm);
    for (int r = 0; r < size; r++)
        expect(in + 2 * places[r], 2, pairs[r], r, rank);
    CALL(Alltoallw, alltoallw, MPI_IN_PLACE, NULL, NULL, NULL, out, pairs, bytes, types, comm);
    for (int r = 0; r < size; r++)
        expect(out + places[r], 1, pairs[r], r, rank);
}

int main(void) {
    MPI_Init(NULL, NULL);
    rank = world_rank(), size = world_size();
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &sparse);
    MPI_Type_commit(&sparse);
    const int counts[] = {3, 0, 70001, 1, 1500};
    int *out = calloc(MOST * 70001, sizeof *out), *in = calloc(2 * MOST * 70001, sizeof *in);
    for (int i = 0; i < 5; i++)
        for (form = 0; form < FORMS; form++) {
            even(counts[i], (i + (int)form) % size, out, in, MPI_COMM_WORLD);
            uneven(counts[i], (i + (int)form) % size, out, in, MPI_COMM_WORLD);
        }
    MPI_Type_free(&sparse);
    free(out), free(in);
    return MPI_Finalize();
}
