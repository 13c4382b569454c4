// mpi: ranks=1 one-host
// Bad arguments give an error of the right class and change nothing.
#include "check.h"

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm self = MPI_COMM_SELF;
    MPI_Datatype type = MPI_INT, stale;
    int n, four[4] = {1, 2, 3, 4}, packed[2] = {0}, position = 4;

    CHECK_ERROR(MPI_Type_free(&type), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_contiguous_c(1LL << 62, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_indexed(1, (int[]){-1}, four, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_indexed(1, NULL, four, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_subarray(1, four, four, four, MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_darray(3, 0, 1, four, (int[]){MPI_DISTRIBUTE_CYCLIC}, four, four,
                                       MPI_ORDER_C, MPI_INT, &type),
                MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_create_f90_real(99, 1, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_get_contents(MPI_INT, 0, 0, 0, NULL, NULL, NULL), MPI_ERR_TYPE);
    CHECK(type == MPI_INT);

    MPI_Type_vector_c(2, 1, 2, MPI_INT, &type);
    CHECK_ERROR(MPI_Type_get_envelope(type, &n, &n, &n, &n), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_get_contents_c(type, 0, 0, 0, 1, NULL, NULL, NULL, &stale), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Pack(four, 1, type, packed, 8, &position, self), MPI_ERR_TYPE);
    MPI_Type_commit(&type);
    CHECK_ERROR(MPI_Pack(four, 1, type, packed, 8, &position, self), MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Unpack(packed, 8, &position, four, 1, type, self), MPI_ERR_TRUNCATE);
    CHECK(position == 4 && packed[1] == 0 && four[0] == 1);
    CHECK_ERROR(MPI_Pack_external_size("native", 1, type, &(MPI_Aint){0}),
                MPI_ERR_UNSUPPORTED_DATAREP);
    stale = type;
    MPI_Type_free(&type);
    CHECK_ERROR(MPI_Type_size(stale, &n), MPI_ERR_TYPE);

    // Nesting ends with an error, not with the stack.
    int depth = 0;
    for (MPI_Type_dup(MPI_INT, &type); MPI_Type_dup(type, &stale) == MPI_SUCCESS; type = stale) {
        MPI_Type_free(&type);
        depth++;
    }
    CHECK_EQ(depth, 1023);
    MPI_Type_free(&type);
    MPI_Finalize();
}
