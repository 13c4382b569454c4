// mpi: ranks=1
// The hooks for C++ and Fortran bindings: proxies, subroutines as callbacks, integers as values.
#include "check.h"

void MPII_Keyval_set_proxy(int key,
                           int (*copy)(MPI_Comm_copy_attr_function *, MPI_Comm, int, void *, void *,
                                       void **, int *),
                           int (*delete)(MPI_Comm_delete_attr_function *, MPI_Comm, int, void *,
                                         void *));

static int proxied;

static int copy_proxy(MPI_Comm_copy_attr_function *user, MPI_Comm comm, int key, void *extra,
                      void *in, void **out, int *flag) {
    proxied += 1;
    return user(comm, key, extra, in, out, flag);
}

static int delete_proxy(MPI_Comm_delete_attr_function *user, MPI_Comm comm, int key, void *value,
                        void *extra) {
    proxied += 10;
    return user(comm, key, value, extra);
}

static int keep(MPI_Comm comm, int key, void *extra, void *in, void *out, int *flag) {
    return MPI_COMM_DUP_FN(comm, key, extra, in, out, flag);
}

static int drop(MPI_Comm comm, int key, void *value, void *extra) {
    (void)comm, (void)key, (void)value, (void)extra;
    return MPI_SUCCESS;
}

static void add_extra(MPI_Fint *comm, MPI_Fint *key, MPI_Aint *extra, MPI_Aint *in, MPI_Aint *out,
                      MPI_Fint *flag, MPI_Fint *code) {
    (void)key;
    CHECK_EQ(*comm, MPI_Comm_c2f(MPI_COMM_WORLD));
    *out = *in + *extra, *flag = 1, *code = MPI_SUCCESS;
}

int main(void) {
    MPI_Init(NULL, NULL);
    const MPI_Aint wide = (MPI_Aint)5 << 32;
    int cxx, fortran, found, *narrow_value;
    MPI_Aint *wide_value, number;
    MPI_Comm copy;
    MPI_Comm_create_keyval(keep, drop, &cxx, NULL);
    MPII_Keyval_set_proxy(cxx, copy_proxy, delete_proxy);
    MPIX_Comm_create_keyval_fortran((void *)(MPI_Aint)add_extra, NULL, &fortran, 2);
    MPIX_Attr_put_fortran(MPI_COMM_WORLD, cxx, -3);
    MPIX_Comm_set_attr_fortran(MPI_COMM_WORLD, fortran, wide);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_delete_attr(MPI_COMM_WORLD, cxx);
    CHECK_EQ(proxied, 11);

    MPI_Comm_get_attr(copy, cxx, &narrow_value, &found);
    CHECK(found && *narrow_value == -3);
    MPIX_Comm_get_attr_fortran(copy, cxx, &number, &found);
    CHECK_EQ(number, -3);
    MPI_Comm_get_attr(copy, fortran, &wide_value, &found);
    CHECK(found && *wide_value == wide + 2);
    MPI_Comm_set_attr(copy, fortran, &found);
    MPIX_Comm_get_attr_fortran(copy, fortran, &number, &found);
    CHECK_EQ(number, &found);

    MPI_Comm_get_attr(copy, MPI_TAG_UB, &narrow_value, &found);
    MPIX_Comm_get_attr_fortran(copy, MPI_TAG_UB + 1, &number, &found);
    CHECK(found && number == *narrow_value);
    MPI_Comm_free(&copy);
    return MPI_Finalize();
}
