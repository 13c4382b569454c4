// mpi: ranks=1 one-host
// Lists with only predefined callbacks are copied, read and cleared like any other.
#include "check.h"

enum { KEYS = 70 };

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int keys[KEYS], *value, found;
    MPI_Comm original, copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &original);
    for (int i = 0; i < KEYS; i++) {
        MPI_Comm_create_keyval(i % 3 ? MPI_COMM_DUP_FN : MPI_COMM_NULL_COPY_FN,
                               MPI_COMM_NULL_DELETE_FN, &keys[i], NULL);
        MPI_Comm_set_attr(original, keys[i], &keys[i]);
    }
    MPI_Comm_dup(original, &copy);
    MPI_Comm_free(&original);
    // Often enough for the list's lock to favour this thread.
    for (int round = 0; round < 4; round++)
        for (int i = 0; i < KEYS; i++) {
            MPI_Comm_get_attr(copy, keys[i], &value, &found);
            CHECK_EQ(found, i % 3 != 0);
            CHECK(!found || value == &keys[i]);
        }
    CHECK_ERROR(MPI_Comm_get_attr(copy, keys[1], &value, NULL), MPI_ERR_ARG);

    // A freed keyval lives exactly as long as its last attribute.
    int stale = keys[1];
    for (int i = 0; i < KEYS; i++)
        MPI_Comm_free_keyval(&keys[i]);
    CHECK_ERROR(MPI_Comm_get_attr(copy, stale, &value, &found), MPI_SUCCESS);
    MPI_Comm_free(&copy);
    CHECK_ERROR(MPI_Comm_get_attr(MPI_COMM_WORLD, stale, &value, &found), MPI_ERR_KEYVAL);
    return MPI_Finalize();
}
