// mpi: ranks=1 one-host
// Every constructor selects the right elements and reports its bounds and its arguments.
#include "check.h"

#define LIST(type, ...) ((type[]){__VA_ARGS__})
#define INTS(...) LIST(int, __VA_ARGS__), sizeof LIST(int, __VA_ARGS__) / sizeof(int)

// `type` must select these elements of an array of int, between these bounds counted in ints.
static void selects(MPI_Datatype type, int lb, int extent, const int *expected, int count) {
    int array[200], packed[100], position = 0, size;
    for (int i = 0; i < 200; i++)
        array[i] = i - 100;
    MPI_Type_commit(&type);
    MPI_Pack(array + 100, 1, type, packed, sizeof packed, &position, MPI_COMM_WORLD);
    MPI_Type_size(type, &size);
    CHECK_EQ(size, count * sizeof(int));
    CHECK_EQ(position, size);
    for (int i = 0; i < count; i++)
        CHECK_EQ(packed[i], expected[i]);
    MPI_Aint bounds[2];
    MPI_Type_get_extent(type, &bounds[0], &bounds[1]);
    CHECK_EQ(bounds[0], lb * 4);
    CHECK_EQ(bounds[1], extent * 4);
}

// Checks the combiner and all the arguments, integers before addresses, and frees the type.
static void made_by(MPI_Datatype type, int combiner, const int *expected, int count) {
    int integers[20], ni, na, nd, found;
    MPI_Aint addresses[4];
    MPI_Datatype types[4];
    MPI_Type_get_envelope(type, &ni, &na, &nd, &found);
    CHECK_EQ(found, combiner);
    CHECK_EQ(ni + na, count);
    MPI_Type_get_contents(type, 20, 4, 4, integers, addresses, types);
    for (int i = 0; i < count; i++)
        CHECK_EQ(i < ni ? integers[i] : addresses[i - ni], expected[i]);
    for (int i = 0; i < nd; i++)
        CHECK(types[i] == MPI_INT);
    MPI_Type_free(&type);
    CHECK(type == MPI_DATATYPE_NULL);
}

static void small_counts(void) {
    MPI_Datatype t;
    MPI_Type_contiguous(3, MPI_INT, &t);
    selects(t, 0, 3, INTS(0, 1, 2));
    made_by(t, MPI_COMBINER_CONTIGUOUS, INTS(3));
    MPI_Type_vector(2, 2, -5, MPI_INT, &t);
    selects(t, -5, 7, INTS(0, 1, -5, -4));
    made_by(t, MPI_COMBINER_VECTOR, INTS(2, 2, -5));
    MPI_Type_create_hvector(2, 1, 12, MPI_INT, &t);
    selects(t, 0, 4, INTS(0, 3));
    made_by(t, MPI_COMBINER_HVECTOR, INTS(2, 1, 12));
    MPI_Type_indexed(3, LIST(int, 2, 0, 1), LIST(int, 4, 50, 1), MPI_INT, &t);
    selects(t, 1, 5, INTS(4, 5, 1));
    made_by(t, MPI_COMBINER_INDEXED, INTS(3, 2, 0, 1, 4, 50, 1));
    MPI_Type_create_hindexed(2, LIST(int, 1, 2), LIST(MPI_Aint, -8, 8), MPI_INT, &t);
    selects(t, -2, 6, INTS(-2, 2, 3));
    made_by(t, MPI_COMBINER_HINDEXED, INTS(2, 1, 2, -8, 8));
    MPI_Type_create_indexed_block(2, 2, LIST(int, 7, 1), MPI_INT, &t);
    selects(t, 1, 8, INTS(7, 8, 1, 2));
    made_by(t, MPI_COMBINER_INDEXED_BLOCK, INTS(2, 2, 7, 1));
    MPI_Type_create_hindexed_block(2, 1, LIST(MPI_Aint, 8, 0), MPI_INT, &t);
    selects(t, 0, 3, INTS(2, 0));
    made_by(t, MPI_COMBINER_HINDEXED_BLOCK, INTS(2, 1, 8, 0));
    MPI_Type_create_struct(2, LIST(int, 1, 2), LIST(MPI_Aint, 20, 4),
                           LIST(MPI_Datatype, MPI_INT, MPI_INT), &t);
    selects(t, 1, 5, INTS(5, 1, 2));
    made_by(t, MPI_COMBINER_STRUCT, INTS(2, 1, 2, 20, 4));
    MPI_Type_create_resized(MPI_INT, -4, 40, &t);
    selects(t, -1, 10, INTS(0));
    made_by(t, MPI_COMBINER_RESIZED, INTS(-4, 40));
    MPI_Type_create_subarray(2, LIST(int, 4, 5), LIST(int, 2, 2), LIST(int, 1, 3),
                             MPI_ORDER_FORTRAN, MPI_INT, &t);
    selects(t, 0, 20, INTS(13, 14, 17, 18));
    made_by(t, MPI_COMBINER_SUBARRAY, INTS(2, 4, 5, 2, 2, 1, 3, MPI_ORDER_FORTRAN));
    int block = MPI_DISTRIBUTE_BLOCK, cyclic = MPI_DISTRIBUTE_CYCLIC;
    int usual = MPI_DISTRIBUTE_DFLT_DARG;
    MPI_Type_create_darray(4, 2, 2, LIST(int, 3, 5), LIST(int, block, cyclic), LIST(int, usual, 2),
                           LIST(int, 2, 2), MPI_ORDER_C, MPI_INT, &t);
    selects(t, 0, 15, INTS(10, 11, 14));
    made_by(t, MPI_COMBINER_DARRAY,
            INTS(4, 2, 2, 3, 5, block, cyclic, usual, 2, 2, 2, MPI_ORDER_C));
}

static void large_counts(void) {
    MPI_Count many = 5000000000, counts[3], ni, na, nc, nd, size, lb, extent;
    MPI_Datatype vector, outer, inner, element;
    int small, combiner;
    MPI_Type_vector_c(many, 1, 2, MPI_INT, &vector);
    MPI_Type_dup(vector, &outer);
    MPI_Type_free(&vector);
    MPI_Type_commit(&outer);
    MPI_Type_size(outer, &small);
    CHECK_EQ(small, MPI_UNDEFINED);
    MPI_Type_size_c(outer, &size);
    CHECK_EQ(size, 4 * many);
    MPI_Type_get_true_extent_x(outer, &lb, &extent);
    CHECK_EQ(extent, 8 * many - 4);

    MPI_Type_get_contents(outer, 0, 0, 1, NULL, NULL, &inner);
    MPI_Type_get_envelope_c(inner, &ni, &na, &nc, &nd, &combiner);
    CHECK(ni == 0 && na == 0 && nc == 3 && nd == 1 && combiner == MPI_COMBINER_VECTOR);
    MPI_Type_get_contents_c(inner, 0, 0, 3, 1, NULL, NULL, counts, &element);
    CHECK(counts[0] == many && counts[1] == 1 && counts[2] == 2 && element == MPI_INT);
    MPI_Type_free(&inner);
    MPI_Type_free(&outer);
}

static void removed_names(void) {
#ifdef MPI_UB
    MPI_Datatype marked, two;
    MPI_Aint lb, ub, extent;
    MPI_Type_struct(3, LIST(int, 1, 1, 1), LIST(MPI_Aint, -4, 0, 8),
                    LIST(MPI_Datatype, MPI_LB, MPI_INT, MPI_UB), &marked);
    MPI_Type_hvector(1, 2, 0, marked, &two);
    selects(two, -1, 6, INTS(0, 3));
    MPI_Type_lb(two, &lb);
    MPI_Type_ub(two, &ub);
    MPI_Type_extent(two, &extent);
    CHECK(lb == -4 && ub == 20 && extent == 24);
    MPI_Type_free(&marked);
    MPI_Type_free(&two);
#endif
}

int main(void) {
    MPI_Init(NULL, NULL);
    small_counts();
    large_counts();
    removed_names();
    MPI_Finalize();
}
