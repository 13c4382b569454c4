// mpi: ranks=1,3 wrapper=mpicc_abi
// What differs in the standard ABI: wide handles, its status, its sentinels and its callbacks.
#include "check.h"
#include <stdint.h>

static MPI_Comm failed_on;

static void note(MPI_Comm *comm, int *code, ...) {
    CHECK_ERROR(*code, MPI_ERR_TYPE);
    failed_on = *comm;
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    CHECK(*type == MPI_INT);
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

int main(void) {
    int major, minor, provided;
    MPI_Abi_get_version(&major, &minor);
    CHECK(major == 1 && minor == 0);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    CHECK_EQ(provided, MPI_THREAD_SERIALIZED);
    int rank = world_rank(), size = world_size(), key, flag;

    MPI_Comm comm;
    void *value;
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, &key);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_get_attr(comm, key, &value, &flag);
    CHECK(flag && value == &key);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &value, &flag);
    CHECK(flag && *(int *)value >= 32767);
    CHECK(MPI_Comm_fromint(MPI_Comm_toint(comm)) == comm);
    CHECK_EQ(MPI_Comm_toint(MPI_COMM_SELF), (intptr_t)MPI_COMM_SELF);

    int got[2] = {-1, -1}, count;
    MPI_Request requests[4] = {MPI_REQUEST_NULL};
    MPI_Status statuses[4];
    MPI_Irecv(got, 2, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &requests[1]);
    MPI_Irecv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, comm, &requests[2]);
    MPI_Isend(&rank, 1, MPI_INT, (rank + 1) % size, 5, comm, &requests[3]);
    MPI_Waitall(4, requests, statuses);
    MPI_Get_count(&statuses[1], MPI_INT, &count);
    CHECK(count == 1 && got[0] == (rank + size - 1) % size);
    CHECK(statuses[1].MPI_SOURCE == got[0] && statuses[1].MPI_TAG == 5);
    CHECK(statuses[0].MPI_SOURCE == MPI_ANY_SOURCE && statuses[2].MPI_SOURCE == MPI_PROC_NULL);
    CHECK(requests[1] == MPI_REQUEST_NULL && requests[3] == MPI_REQUEST_NULL);

    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    int sums[2] = {1, 1};
    MPI_Allreduce(MPI_IN_PLACE, &sums[0], 1, MPI_INT, op, comm);
    MPI_Allreduce(MPI_IN_PLACE, &sums[1], 1, MPI_INT, MPI_SUM, comm);
    CHECK(sums[0] == size && sums[1] == size);

    MPI_Errhandler handler;
    MPI_Datatype pair;
    MPI_Comm_create_errhandler(note, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Type_contiguous(2, MPI_INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Datatype forged = (MPI_Datatype)((uintptr_t)pair | (uintptr_t)1 << 40);
    CHECK_ERROR(MPI_Send(got, 1, forged, rank, 0, comm), MPI_ERR_TYPE);
    CHECK(failed_on == comm);
    return MPI_Finalize();
}
