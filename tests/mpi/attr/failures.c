// mpi: ranks=2
// A failing callback or a wrong keyval gives an error and loses nothing.
#include "check.h"

static int verdict, deleted;

static int refuse_copy(MPI_Comm comm, int key, void *extra, void *in, void *out, int *flag) {
    (void)comm, (void)key, (void)extra, (void)in, (void)out, (void)flag;
    return MPI_ERR_OTHER;
}

static int maybe_delete(MPI_Comm comm, int key, void *value, void *extra) {
    (void)comm, (void)key, (void)value, (void)extra;
    deleted += verdict == MPI_SUCCESS;
    return verdict;
}

// Deletes its own attribute again, and frees its keyval.
static int meddle(MPI_Comm comm, int key, void *value, void *extra) {
    (void)value, (void)extra;
    deleted++;
    CHECK_EQ(MPI_Comm_delete_attr(comm, key), MPI_SUCCESS);
    return MPI_Comm_free_keyval(&key);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm comm, copy;
    int key, uncopyable, other_kind, found, tag_ub = MPI_TAG_UB;
    void *value;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, maybe_delete, &key, NULL);
    MPI_Comm_create_keyval(refuse_copy, MPI_COMM_NULL_DELETE_FN, &uncopyable, NULL);
    MPI_Comm_set_attr(comm, key, &key);
    MPI_Comm_set_attr(comm, uncopyable, NULL);

    // What was copied before the failure is deleted again.
    CHECK_ERROR(MPI_Comm_dup(comm, &copy), MPI_ERR_OTHER);
    CHECK(copy == MPI_COMM_NULL && deleted == 1);

    verdict = MPI_ERR_IO;
    CHECK_ERROR(MPI_Comm_set_attr(comm, key, NULL), MPI_ERR_IO);
    CHECK_ERROR(MPI_Comm_delete_attr(comm, key), MPI_ERR_IO);
    verdict = -1;
    CHECK_ERROR(MPI_Comm_free(&comm), MPI_ERR_OTHER);
    MPI_Comm_get_attr(comm, key, &value, &found);
    CHECK(found && value == &key);
    verdict = MPI_SUCCESS;

    MPI_Win_create_keyval(MPI_WIN_DUP_FN, MPI_WIN_NULL_DELETE_FN, &other_kind, NULL);
    CHECK_ERROR(MPI_Comm_set_attr(comm, other_kind, NULL), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Type_get_attr(MPI_INT, key, &value, &found), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Type_free_keyval(&other_kind), MPI_ERR_KEYVAL);
    CHECK_EQ(MPI_Win_free_keyval(&other_kind), MPI_SUCCESS);
    CHECK_ERROR(MPI_Comm_get_attr(comm, MPI_KEYVAL_INVALID, &value, &found), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Comm_get_attr(comm, 123456789, &value, &found), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Comm_get_attr(comm, MPI_WIN_BASE, &value, &found), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Type_get_attr(MPI_INT, MPI_TAG_UB, &value, &found), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Comm_set_attr(comm, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Comm_delete_attr(comm, MPI_TAG_UB), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Comm_free_keyval(&tag_ub), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Comm_get_attr(comm, key, NULL, &found), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Comm_get_attr(MPI_COMM_NULL, key, &value, &found), MPI_ERR_COMM);

    int meddler;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, meddle, &meddler, NULL);
    MPI_Comm_set_attr(comm, meddler, NULL);
    CHECK_EQ(MPI_Comm_free(&comm), MPI_SUCCESS);
    CHECK_EQ(deleted, 3);
    CHECK_ERROR(MPI_Comm_free_keyval(&meddler), MPI_ERR_KEYVAL);

    // A failure at the end is reported, and MPI ends all the same.
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    verdict = MPI_ERR_OTHER;
    CHECK_ERROR(MPI_Finalize(), MPI_ERR_OTHER);
    MPI_Finalized(&found);
    CHECK(found);
    return 0;
}
