/* Derived datatypes in the shapes that applications use, packed and sent. n is an edge or a count.
 */
#include "harness.h"

/* A layout over an array of doubles, with the positions it selects worked out independently. */
typedef struct {
    MPI_Datatype type;
    long span, count, *positions;
} shape;

static shape reserve(long span, long count) {
    return (shape){MPI_DATATYPE_NULL, span, count, malloc(count * sizeof(long))};
}

/* Every other element. */
static shape strided(long n) {
    shape s = reserve(2 * n, n);
    for (long i = 0; i < n; i++)
        s.positions[i] = 2 * i;
    MPI_Type_vector(n, 1, 2, MPI_DOUBLE, &s.type);
    return s;
}

/* A halo three cells deep across the fastest axis of an n^3 grid. */
static shape face(long n) {
    shape s = reserve(n * n * n, n * n * 3);
    for (long i = 0; i < s.count; i++)
        s.positions[i] = i / 3 * n + 1 + i % 3;
    MPI_Type_create_subarray(3, (int[]){n, n, n}, (int[]){n, n, 3}, (int[]){0, 0, 1}, MPI_ORDER_C,
                             MPI_DOUBLE, &s.type);
    return s;
}

/* An n x n matrix column by column, as a parallel FFT sends it. */
static shape transpose(long n) {
    shape s = reserve(n * n, n * n);
    for (long i = 0; i < s.count; i++)
        s.positions[i] = i % n * n + i / n;
    MPI_Datatype column;
    MPI_Type_vector(n, 1, n, MPI_DOUBLE, &column);
    MPI_Type_create_hvector(n, 1, sizeof(double), column, &s.type);
    MPI_Type_free(&column);
    return s;
}

/* Position and charge of n scattered particles, each a record of eight doubles. */
static shape particles(long n) {
    shape s = reserve(4 * n * 8, 4 * n);
    int *chosen = malloc(n * sizeof *chosen);
    for (long i = 0; i < n; i++) {
        chosen[i] = 4 * i + (i * 2654435761u >> 13) % 4;
        for (int f = 0; f < 4; f++)
            s.positions[4 * i + f] = chosen[i] * 8 + (f < 3 ? f : 6);
    }
    MPI_Datatype fields, record;
    MPI_Type_create_struct(2, (int[]){3, 1}, (MPI_Aint[]){0, 48},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_DOUBLE}, &fields);
    MPI_Type_create_resized(fields, 0, 64, &record);
    MPI_Type_create_indexed_block(n, 1, chosen, record, &s.type);
    MPI_Type_free(&fields), MPI_Type_free(&record), free(chosen);
    return s;
}

/* n runs of one to five elements, as an unstructured mesh's boundary has. */
static shape ragged(long n) {
    shape s = reserve(8 * n, 5 * n);
    int *lengths = malloc(n * sizeof(int)), *starts = malloc(n * sizeof(int));
    s.count = 0;
    for (long i = 0; i < n; i++) {
        lengths[i] = 1 + (i * 2654435761u >> 11) % 5;
        starts[i] = 8 * i + i % 3;
        for (int k = 0; k < lengths[i]; k++)
            s.positions[s.count++] = starts[i] + k;
    }
    MPI_Type_indexed(n, lengths, starts, MPI_DOUBLE, &s.type);
    free(lengths), free(starts);
    return s;
}

static void release(shape s) { MPI_Type_free(&s.type), free(s.positions); }

/* `data` began as ramp(span, -1): the selected elements must have arrived, and no others. */
static void require_only_selected(shape s, double *data) {
    for (long i = 0; i < s.count; i++)
        REQUIRE(data[s.positions[i]]-- == s.positions[i]);
    REQUIRE(is_ramp(data, s.span, -1));
}

static void pack_and_unpack(shape s) {
    double *from = ramp(s.span, 0), *to = ramp(s.span, -1), *packed = ramp(s.count, -1);
    int bytes = s.count * sizeof(double);
    long last = s.positions[s.count - 1];
    MPI_Type_commit(&s.type);
    TIMED {
        packed[s.count - 1] = to[last] = -1;
        MPI_Pack(from, 1, s.type, packed, bytes, &(int){0}, MPI_COMM_WORLD);
        MPI_Unpack(packed, bytes, &(int){0}, to, 1, s.type, MPI_COMM_WORLD);
        REQUIRE(to[last] == last);
    }
    for (long i = 0; i < s.count; i++)
        REQUIRE(packed[i] == s.positions[i]);
    require_only_selected(s, to);
    free(from), free(to), free(packed), release(s);
}

/* Rank 0 sends the layout, rank 1 receives it as a plain array and sends that back. */
static void round_trip(shape s) {
    double *from = ramp(s.span, 0), *to = ramp(s.span, -1), *plain = ramp(s.count, -1);
    long last = s.positions[s.count - 1];
    MPI_Type_commit(&s.type);
    TIMED {
        plain[s.count - 1] = to[last] = -1;
        if (rank == 0) {
            MPI_Send(from, 1, s.type, peer, 0, MPI_COMM_WORLD);
            MPI_Recv(to, 1, s.type, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            REQUIRE(to[last] == last);
        } else {
            MPI_Recv(plain, s.count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            touch(plain, s.count);
            MPI_Send(plain, s.count, MPI_DOUBLE, peer, 0, MPI_COMM_WORLD);
        }
    }
    if (rank == 0)
        require_only_selected(s, to);
    else
        for (long i = 0; i < s.count; i++)
            REQUIRE(plain[i] == s.positions[i]);
    free(from), free(to), free(plain), release(s);
}

#define BOTH_WAYS(layout)                                                                          \
    static void pack_##layout(long n) { pack_and_unpack(layout(n)); }                              \
    static void send_##layout(long n) { round_trip(layout(n)); }
BOTH_WAYS(strided);
BOTH_WAYS(face);
BOTH_WAYS(transpose);
BOTH_WAYS(particles);
BOTH_WAYS(ragged);

/* Create, commit and free a subarray of an n^3 grid. */
static void commit(long n) {
    int size = 0;
    TIMED {
        MPI_Datatype type;
        MPI_Type_create_subarray(3, (int[]){n, n, n}, (int[]){n, n, 3}, (int[]){0, 0, 1},
                                 MPI_ORDER_C, MPI_DOUBLE, &type);
        MPI_Type_commit(&type);
        MPI_Type_size(type, &size);
        MPI_Type_free(&type);
    }
    REQUIRE(size == n * n * 3 * 8);
}

#define ROWS(layout)                                                                               \
    {"pack_" #layout, pack_##layout}, { "send_" #layout, send_##layout }
const workload datatype_workloads[] = {
    ROWS(strided),      ROWS(face), ROWS(transpose), ROWS(particles), ROWS(ragged),
    {"commit", commit}, {0}};
