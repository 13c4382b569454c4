// mpi: ranks=1,2
// Every communicator tells the facts of the environment.
#include "check.h"

static int fact(MPI_Comm comm, int key) {
    int *value, found;
    MPI_Comm_get_attr(comm, key, &value, &found);
    CHECK(found);
    return *value;
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm part;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank(), 0, &part);
    int largest = fact(part, MPI_TAG_UB), sent = 7, received = 0;
    CHECK(largest >= 32767 && largest == fact(MPI_COMM_WORLD, MPI_TAG_UB));
    MPI_Sendrecv(&sent, 1, MPI_INT, 0, largest, &received, 1, MPI_INT, 0, largest, part,
                 MPI_STATUS_IGNORE);
    CHECK_EQ(received, 7);
    CHECK_EQ(fact(MPI_COMM_WORLD, MPI_HOST), MPI_PROC_NULL);
    CHECK_EQ(fact(MPI_COMM_WORLD, MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQ(fact(MPI_COMM_WORLD, MPI_APPNUM), 0);
    CHECK(world_size() > 1 || fact(MPI_COMM_WORLD, MPI_WTIME_IS_GLOBAL) == 1);

    int *universe, found, added;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &found);
    CHECK(!found || *universe >= world_size());

    int before = fact(MPI_COMM_WORLD, MPI_LASTUSEDCODE);
    MPI_Add_error_class(&added);
    CHECK(before >= MPI_ERR_LASTCODE && added > before);
    CHECK(fact(MPI_COMM_WORLD, MPI_LASTUSEDCODE) >= added);
    MPI_Comm_free(&part);
    return MPI_Finalize();
}
