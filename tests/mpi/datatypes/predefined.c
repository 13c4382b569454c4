// mpi: ranks=1 one-host
// Names, Fortran kinds, and the look-ups among the predefined types.
#include "check.h"

static void has_name(MPI_Datatype type, const char *expected) {
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Type_get_name(type, name, &length);
    CHECK_STR(name, expected);
    CHECK_EQ(length, strlen(expected));
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Datatype type, again, outer;
    has_name(MPI_DOUBLE_INT, "MPI_DOUBLE_INT");
    has_name(MPI_C_FLOAT_COMPLEX, "MPI_C_COMPLEX");
    MPI_Type_set_name(MPI_FLOAT, "single");
    has_name(MPI_FLOAT, "single");
    MPI_Type_dup(MPI_FLOAT, &type);
    has_name(type, "");
    MPI_Type_set_name(type, " halo  ");
    has_name(type, " halo");
    MPI_Type_free(&type);

    int size, arguments[2];
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &type);
    MPI_Type_size(type, &size);
    CHECK_EQ(size, 8);
    MPI_Type_get_contents(type, 2, 0, 0, arguments, NULL, NULL);
    CHECK(arguments[0] == 10 && arguments[1] == MPI_UNDEFINED);
    MPI_Type_create_f90_real(10, MPI_UNDEFINED, &again);
    CHECK(again == type);
    MPI_Type_contiguous(2, type, &outer);
    MPI_Type_get_contents(outer, 1, 0, 1, arguments, NULL, &again);
    CHECK(again == type);
    MPI_Type_free(&outer);
    MPI_Type_create_f90_integer(9, &type);
    int two = 2, sum = 3;
    MPI_Reduce_local(&two, &sum, 1, type, MPI_SUM);
    CHECK_EQ(sum, 5);

    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type);
    CHECK(type == MPI_COMPLEX16);
    MPI_Type_get_value_index(MPI_SHORT, MPI_INT, &type);
    CHECK(type == MPI_SHORT_INT);
    MPI_Type_get_value_index(MPI_CHAR, MPI_DOUBLE, &type);
    CHECK(type == MPI_DATATYPE_NULL);
    MPI_Finalize();
}
