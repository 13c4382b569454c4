// mpi: ranks=1,2,3,6
// Every reduction in every form, with an operation that does not commute on a type with padding.
#include "forms.h"
#include <stddef.h>

// The ranks from `first` to `last`; `ordered` while only neighbouring ranges have been joined.
typedef struct {
    long first;
    short last;
    char ordered;
} range;

static int rank, size;
static MPI_Datatype range_type;

static void join(void *in, void *inout, int *len, MPI_Datatype *type) {
    CHECK(*type == range_type);
    range *left = in, *right = inout;
    for (int i = 0; i < *len; i++) {
        char ordered = left[i].ordered && right[i].ordered && left[i].last + 1 == right[i].first;
        right[i] = (range){left[i].first, right[i].last, ordered};
    }
}

static range *mine(range *items, int n) {
    for (int i = 0; i < n; i++)
        items[i] = (range){rank + i % 99, (short)(rank + i % 99), 1};
    return items;
}

static void expect(range *items, int n, int skipped, int last) {
    for (int i = 0; i < n; i++) {
        int base = (skipped + i) % 99;
        CHECK(items[i].ordered && items[i].first == base && items[i].last == base + last);
        items[i].ordered = 0;
    }
}

static void reduce_all_ways(int n, int root, MPI_Op op) {
    MPI_Comm comm = MPI_COMM_WORLD;
    range *in = mine(calloc(size * n + 1, sizeof *in), size * n);
    range *out = calloc(size * n + 1, sizeof *out);
    CALL(Reduce, reduce, in, rank == root ? out : NULL, n, range_type, op, root, comm);
    if (rank == root)
        expect(out, n, 0, size - 1);
    CALL(Reduce, reduce, rank == root ? MPI_IN_PLACE : in, mine(out, n), n, range_type, op, root,
         comm);
    if (rank == root)
        expect(out, n, 0, size - 1);
    CALL_C(Allreduce, allreduce, MPI_IN_PLACE, mine(out, n), n, range_type, op, comm);
    expect(out, n, 0, size - 1);
    CALL(Scan, scan, in, out, n, range_type, op, comm);
    expect(out, n, 0, rank);
    CALL(Exscan, exscan, in, rank ? out : NULL, n, range_type, op, comm);
    if (rank)
        expect(out, n, 0, rank - 1);
    CALL(Reduce_scatter_block, reduce_scatter_block, in, out, n, range_type, op, comm);
    expect(out, n, rank * n, size - 1);
    int counts[8];
    for (int r = 0; r < size; r++)
        counts[r] = r ? n : n / 2;
    CALL(Reduce_scatter, reduce_scatter, MPI_IN_PLACE, mine(out, size * n), counts, range_type, op,
         comm);
    expect(out, counts[rank], rank ? n / 2 + (rank - 1) * n : 0, size - 1);
    free(in), free(out);
}

// A persistent collective reads its buffer at each start, and outlives its communicator's handle.
static void restart(void) {
    MPI_Comm comm;
    MPI_Request requests[2];
    int given, sum, greatest;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Allreduce_init(&given, &sum, 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &requests[rank % 2]);
    MPI_Allreduce_init(&given, &greatest, 1, MPI_INT, MPI_MAX, comm, MPI_INFO_NULL,
                       &requests[1 - rank % 2]);
    MPI_Comm_free(&comm);
    for (int round = 0; round < 100; round++) {
        given = round * rank;
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, (MPI_Status[2]){0});
        CHECK_EQ(sum, round * size * (size - 1) / 2);
        CHECK_EQ(greatest, round * (size - 1));
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

int main(void) {
    MPI_Init(NULL, NULL);
    rank = world_rank(), size = world_size();
    MPI_Aint places[] = {offsetof(range, first), offsetof(range, last), offsetof(range, ordered)};
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, places,
                           (MPI_Datatype[]){MPI_LONG, MPI_SHORT, MPI_CHAR}, &range_type);
    MPI_Type_commit(&range_type);
    MPI_Op op;
    MPI_Op_create(join, 0, &op);
    const int counts[] = {2, 0, 4001, 20011, 1, 300};
    for (int i = 0; i < 6; i++)
        for (form = 0; form < FORMS; form++)
            reduce_all_ways(counts[i], (i + (int)form) % size, op);
    restart();
    MPI_Op_free(&op);
    CHECK(op == MPI_OP_NULL);
    MPI_Type_free(&range_type);
    return MPI_Finalize();
}
