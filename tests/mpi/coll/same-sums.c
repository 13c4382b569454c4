// mpi: ranks=3,6,7
// A sum has the same bits for any count, root, call and placement: those of one fixed tree.
#include "forms.h"

enum { N = 42 * 1201 };
static double mine[N], wanted[N], sums[N];

static double addend(int rank, int i) {
    unsigned long bits = (unsigned long)(rank * N + i + 1) * 0x9e3779b97f4a7c15u;
    return (double)(long)(bits ^ bits >> 29) / (double)(1L << (bits >> 40 & 31));
}

static double tree_sum(int size, int i) {
    double a[7];
    for (int r = 0; r < 7; r++)
        a[r] = addend(r, i);
    if (size == 3)
        return (a[0] + a[1]) + a[2];
    if (size == 4)
        return (a[0] + a[1]) + (a[2] + a[3]);
    return ((a[0] + a[1]) + (a[2] + a[3])) + (size == 6 ? a[4] + a[5] : (a[4] + a[5]) + a[6]);
}

static void expect(int first, int n) {
    for (int i = 0; i < n; i++)
        CHECK(sums[i] == wanted[first + i]), sums[i] = 0;
}

static void sum_all_ways(MPI_Comm comm, int size) {
    int rank;
    MPI_Comm_rank(comm, &rank);
    for (int i = 0; i < N; i++)
        mine[i] = addend(rank, i);
    const int counts[] = {42, N, 42 * 50, 42};
    for (int i = 0; i < 4; i++)
        for (form = 0; form < FORMS; form++) {
            int n = counts[i], root = (3 * i + (int)form) % size;
            CALL(Allreduce, allreduce, mine, sums, n, MPI_DOUBLE, MPI_SUM, comm);
            expect(0, n);
            CALL(Reduce, reduce, mine, sums, n, MPI_DOUBLE, MPI_SUM, root, comm);
            expect(0, rank == root ? n : 0);
            CALL(Reduce_scatter_block, reduce_scatter_block, mine, sums, n / size, MPI_DOUBLE,
                 MPI_SUM, comm);
            expect(rank * (n / size), n / size);
        }
}

int main(void) {
    MPI_Init(NULL, NULL);
    int size = world_size();
    for (int i = 0; i < N; i++)
        wanted[i] = tree_sum(size, i);
    // Across hosts, one order is in blocks and the other round-robin.
    MPI_Comm dealt;
    MPI_Comm_split(MPI_COMM_WORLD, 0, world_rank() % ((size + 2) / 3), &dealt);
    sum_all_ways(MPI_COMM_WORLD, size);
    sum_all_ways(dealt, size);
    MPI_Comm_free(&dealt);
    return MPI_Finalize();
}
