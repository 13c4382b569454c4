// Solves Poisson's equation on the unit square by conjugate gradients, and checks the answer.
//
//     mpicc -O2 -o halo halo.c -lm
//     mpiexec -n 4 ./halo [POINTS_PER_SIDE]
//
// Each rank holds a block of the grid inside a halo: a frame of copies of its neighbours' edges.
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    MPI_Comm comm;
    int rows, columns;            // Of this block, without the halo.
    int first_row, first_column;  // Where the block lies in the grid.
    int north, south, west, east; // MPI_PROC_NULL at the border, where the halo stays zero.
    MPI_Datatype column;
} Block;

#define AT(field, i, j) (field)[(size_t)(i) * (block->columns + 2) + (j)]
#define EACH_POINT(i, j)                                                                           \
    for (int i = 1; i <= block->rows; i++)                                                         \
        for (int j = 1; j <= block->columns; j++)

static Block make_block(int points) {
    Block block;
    int size, rank, shape[2] = {0, 0}, periodic[2] = {0, 0}, place[2];
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 2, shape);
    MPI_Cart_create(MPI_COMM_WORLD, 2, shape, periodic, 0, &block.comm);
    MPI_Comm_rank(block.comm, &rank);
    MPI_Cart_coords(block.comm, rank, 2, place);
    MPI_Cart_shift(block.comm, 0, 1, &block.north, &block.south);
    MPI_Cart_shift(block.comm, 1, 1, &block.west, &block.east);
    if (points < shape[0] || points > 20000) {
        if (rank == 0)
            fprintf(stderr, "halo: give from %d to 20000 points per side\n", shape[0]);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    block.first_row = points * place[0] / shape[0];
    block.first_column = points * place[1] / shape[1];
    block.rows = points * (place[0] + 1) / shape[0] - block.first_row;
    block.columns = points * (place[1] + 1) / shape[1] - block.first_column;
    MPI_Type_vector(block.rows, 1, block.columns + 2, MPI_DOUBLE, &block.column);
    MPI_Type_commit(&block.column);
    return block;
}

static double *make_field(const Block *block) {
    double *field = calloc((size_t)(block->rows + 2) * (block->columns + 2), sizeof *field);
    if (!field) {
        perror("halo");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return field;
}

static void exchange_halo(const Block *block, double *field) {
    int rows = block->rows, columns = block->columns;
    MPI_Comm comm = block->comm;
    MPI_Request requests[8];
    MPI_Status statuses[8];
    MPI_Irecv(&AT(field, 0, 1), columns, MPI_DOUBLE, block->north, 0, comm, &requests[0]);
    MPI_Irecv(&AT(field, rows + 1, 1), columns, MPI_DOUBLE, block->south, 0, comm, &requests[1]);
    MPI_Irecv(&AT(field, 1, 0), 1, block->column, block->west, 0, comm, &requests[2]);
    MPI_Irecv(&AT(field, 1, columns + 1), 1, block->column, block->east, 0, comm, &requests[3]);
    MPI_Isend(&AT(field, 1, 1), columns, MPI_DOUBLE, block->north, 0, comm, &requests[4]);
    MPI_Isend(&AT(field, rows, 1), columns, MPI_DOUBLE, block->south, 0, comm, &requests[5]);
    MPI_Isend(&AT(field, 1, 1), 1, block->column, block->west, 0, comm, &requests[6]);
    MPI_Isend(&AT(field, 1, columns), 1, block->column, block->east, 0, comm, &requests[7]);
    MPI_Waitall(8, requests, statuses);
}

static double dot(const Block *block, const double *a, const double *b) {
    double sum = 0;
    EACH_POINT(i, j) sum += AT(a, i, j) * AT(b, i, j);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, block->comm);
    return sum;
}

// Improves `u` until the residual `r` has all but vanished, and returns the number of steps.
static int solve(const Block *block, double *u, double *r, int most_steps) {
    double *p = make_field(block), *q = make_field(block);
    double squared = dot(block, r, r), goal = squared * 1e-24, beta = 0;
    int steps = 0;
    for (; squared > goal && steps < most_steps; steps++) {
        EACH_POINT(i, j) AT(p, i, j) = AT(r, i, j) + beta * AT(p, i, j);
        exchange_halo(block, p);
        EACH_POINT(i, j) {
            double around = AT(p, i - 1, j) + AT(p, i + 1, j) + AT(p, i, j - 1) + AT(p, i, j + 1);
            AT(q, i, j) = 4 * AT(p, i, j) - around;
        }
        double alpha = squared / dot(block, p, q), before = squared;
        EACH_POINT(i, j) {
            AT(u, i, j) += alpha * AT(p, i, j);
            AT(r, i, j) -= alpha * AT(q, i, j);
        }
        squared = dot(block, r, r);
        beta = squared / before;
    }
    free(p);
    free(q);
    return steps;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int points = argc > 1 ? atoi(argv[1]) : 200, rank, size;
    Block own = make_block(points), *block = &own;
    MPI_Comm_rank(block->comm, &rank);
    MPI_Comm_size(block->comm, &size);

    // The five-point stencil is exact for this cubic, so only rounding separates the answer from
    // it.
    double *exact = make_field(block), *u = make_field(block), *r = make_field(block);
    double h = 1.0 / (points + 1);
    EACH_POINT(i, j) {
        double x = (block->first_row + i) * h, y = (block->first_column + j) * h;
        AT(exact, i, j) = x * (1 - x * x) * y * (1 - y);
        AT(r, i, j) = h * h * (6 * x * y * (1 - y) + 2 * x * (1 - x * x));
    }

    double start = MPI_Wtime();
    int steps = solve(block, u, r, 10 * points);
    double seconds = MPI_Wtime() - start;

    EACH_POINT(i, j) AT(r, i, j) = AT(u, i, j) - AT(exact, i, j);
    double error = sqrt(dot(block, r, r)) / points;
    int right = error < 1e-9;
    if (rank == 0)
        printf("%d x %d points on %d ranks: %d steps in %.3f s, error %.1e: %s\n", points, points,
               size, steps, seconds, error, right ? "correct" : "WRONG");

    free(exact);
    free(u);
    free(r);
    MPI_Type_free(&block->column);
    MPI_Comm_free(&block->comm);
    MPI_Finalize();
    return !right;
}
