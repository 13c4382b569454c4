// mpi: ranks=1 one-host
// A program's own error handlers, classes, codes and strings.
#include "check.h"

static MPI_Comm heard_on;
static int heard;

static void listen_to_comm(MPI_Comm *comm, int *code, ...) {
    heard_on = *comm;
    heard = *code;
}

static void listen_to_session(MPI_Session *session, int *code, ...) {
    CHECK(*session != MPI_SESSION_NULL);
    heard = *code;
}

static int refuse(MPI_Comm comm, int key, void *code, void *in, void *out, int *flag) {
    (void)comm, (void)key, (void)in, (void)out, (void)flag;
    return *(int *)code;
}

static int last_used(void) {
    int *last, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_LASTUSEDCODE, &last, &found);
    return *last;
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    int class, code, length;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    CHECK(class > MPI_ERR_LASTCODE && last_used() >= class);
    CHECK_ERROR(code, class);
    MPI_Error_string(code, text, &length);
    CHECK_EQ(length, 0);
    MPI_Add_error_string(code, "the mesh is torn");
    MPI_Error_string(code, text, &length);
    CHECK_STR(text, "the mesh is torn");

    // A handler outlives its handle, and is inherited.
    MPI_Errhandler handler;
    MPI_Comm older, copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &older);
    MPI_Comm_create_errhandler(listen_to_comm, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    CHECK_EQ(MPI_Comm_call_errhandler(copy, code), MPI_SUCCESS);
    CHECK(heard == code && heard_on == copy);
    CHECK_ERROR(MPI_Send(NULL, 0, MPI_INT, 9, 0, copy), MPI_ERR_RANK);
    CHECK_ERROR(heard, MPI_ERR_RANK);

    // It also serves a communicator for which none was chosen. A callback's code comes through.
    int key;
    MPI_Comm refused;
    MPI_Comm_create_keyval(refuse, MPI_COMM_NULL_DELETE_FN, &key, &code);
    MPI_Comm_set_attr(older, key, NULL);
    CHECK_EQ(MPI_Comm_dup(older, &refused), code);
    CHECK(heard_on == older && refused == MPI_COMM_NULL);

    MPI_Session session;
    MPI_Group group;
    MPI_Session_create_errhandler(listen_to_session, &handler);
    CHECK_ERROR(MPI_Comm_set_errhandler(copy, handler), MPI_ERR_ARG);
    MPI_Session_init(MPI_INFO_NULL, handler, &session);
    MPI_Errhandler_free(&handler);
    heard = 0;
    MPI_Group_from_session_pset(session, "mpi://NOBODY", &group);
    CHECK_ERROR(heard, MPI_ERR_ARG);
    MPI_Session_finalize(&session);
    MPI_Comm_free(&copy);

    CHECK_ERROR(MPI_Add_error_string(MPI_ERR_TAG, "mine"), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Remove_error_class(class), MPI_ERR_OTHER);
    CHECK_ERROR(MPI_Remove_error_code(code), MPI_ERR_OTHER);
    MPI_Remove_error_string(code);
    CHECK_ERROR(MPI_Remove_error_code(code), MPI_SUCCESS);
    CHECK_ERROR(MPI_Remove_error_class(class), MPI_SUCCESS);
    CHECK_ERROR(MPI_Error_string(code, text, &length), MPI_ERR_ARG);
    CHECK_EQ(last_used(), MPI_ERR_LASTCODE);
    return MPI_Finalize();
}
