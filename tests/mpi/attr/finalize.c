// mpi: ranks=1,3
// MPI_Finalize first deletes the attributes of MPI_COMM_SELF, newest first, while MPI still works.
#include "check.h"

static char order[8];

static int leave(void *name) {
    int finalized, ranks = 1;
    MPI_Finalized(&finalized);
    CHECK(!finalized);
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQ(ranks, world_size());
    strcat(order, name);
    return MPI_SUCCESS;
}

static int leave_comm(MPI_Comm comm, int key, void *name, void *extra) {
    (void)comm, (void)key, (void)extra;
    return leave(name);
}

static int leave_type(MPI_Datatype type, int key, void *name, void *extra) {
    (void)key, (void)extra;
    CHECK(type == MPI_INT);
    return leave(name);
}

static void attach(MPI_Comm comm, char *name) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, leave_comm, &key, NULL);
    MPI_Comm_set_attr(comm, key, name);
    MPI_Comm_free_keyval(&key);
}

int main(void) {
    MPI_Init(NULL, NULL);
    int key;
    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, leave_type, &key, NULL);
    MPI_Type_set_attr(MPI_INT, key, "t");
    attach(MPI_COMM_SELF, "1");
    attach(MPI_COMM_SELF, "2");
    attach(MPI_COMM_WORLD, "w");
    attach(MPI_COMM_SELF, "3");
    MPI_Finalize();
    CHECK_STR(order, "321wt");
    return 0;
}
