// mpi: ranks=2,3 env=FERRY_COLLECTIVE_PATIENCE=10
// Ranks that disagree are told what each called, on new communicators and on ones in steady use.
#include "check.h"

static int data[100000], result[100000];

static int bcast_or_barrier(MPI_Comm comm) {
    return world_rank() ? MPI_Barrier(comm) : MPI_Bcast(data, 1, MPI_INT, 0, comm);
}

// No rank sends anything, so only a probe can tell.
static int nobody_is_root(MPI_Comm comm) {
    return MPI_Bcast(data, 1, MPI_INT, !world_rank(), comm);
}

static int short_or_long(MPI_Comm comm) {
    return MPI_Allreduce(data, result, world_rank() ? 100000 : 1, MPI_INT, MPI_SUM, comm);
}

// Rank 0 would give the others less than they expect, so they must all be told.
static int short_of_own_block(MPI_Comm comm) {
    int code = MPI_Allgather(data, world_rank() ? 2 : 1, MPI_INT, result, 2, MPI_INT, comm);
    CHECK(code != MPI_SUCCESS);
    return code;
}

// Every rank only sends, so the next collective has to tell.
static int everybody_is_root(MPI_Comm comm) {
    int code = MPI_Bcast(data, 1, MPI_INT, world_rank(), comm);
    return code ? code : MPI_Barrier(comm);
}

static void expect(int (*disagree)(MPI_Comm), int barriers, const char *one, const char *other) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int i = 0; i < barriers; i++)
        MPI_Barrier(comm);
    int code = disagree(comm), length, told = code != MPI_SUCCESS;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_string(code, text, &length);
    if (told && !(strstr(text, one) && strstr(text, other)))
        FAIL("the error is \"%s\"", text);
    MPI_Allreduce(MPI_IN_PLACE, &told, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    CHECK(told);
    MPI_Comm_free(&comm);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int barriers = 0; barriers <= 100; barriers += 100) {
        expect(bcast_or_barrier, barriers, "called MPI_Bcast", "called MPI_Barrier");
        expect(nobody_is_root, barriers, "with root 0", "with root 1");
        expect(short_or_long, barriers, "for 4 bytes", "for 400000 bytes");
        expect(short_of_own_block, barriers, "mismatched sizes", "rank 0");
        expect(everybody_is_root, barriers, "mismatched collectives", "MPI_Bcast with root");
    }
    // It may report messages that the calls above left behind.
    MPI_Finalize();
    return 0;
}
