// mpi: ranks=1 one-host env=FERRY_COLECTIVE_AREAS=1 prints="the nearest is FERRY_COLLECTIVE_AREAS"
// MPI_T changes settings before MPI starts, and counts while it runs.
#include "check.h"

static MPI_T_pvar_handle watch(MPI_T_pvar_session session, const char *name, int class) {
    int index, count;
    MPI_T_pvar_handle handle;
    CHECK_EQ(MPI_T_pvar_get_index(name, class, &index), MPI_SUCCESS);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
    return handle;
}

static unsigned long long value(MPI_T_pvar_session session, MPI_T_pvar_handle handle) {
    unsigned long long value;
    CHECK_EQ(MPI_T_pvar_read(session, handle, &value), MPI_SUCCESS);
    return value;
}

int main(void) {
    int n, index, length = 6;
    char text[1024];
    CHECK_EQ(MPI_T_cvar_get_num(&n), MPI_T_ERR_NOT_INITIALIZED);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &n);
    CHECK_EQ(MPI_T_cvar_get_index("nothing", &index), MPI_T_ERR_INVALID_NAME);
    MPI_T_cvar_get_index("FERRY_INITIAL_ERRHANDLER", &index);
    MPI_T_cvar_get_info(index, text, &length, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    CHECK(length == 6 && strcmp(text, "FERRY") == 0);
    MPI_T_cvar_handle setting;
    MPI_T_cvar_handle_alloc(index, NULL, &setting, &n);
    CHECK_EQ(MPI_T_cvar_write(setting, "mpi_errors_return"), MPI_SUCCESS);

    MPI_Init(NULL, NULL);
    CHECK_EQ(MPI_T_cvar_write(setting, "mpi_errors_abort"), MPI_T_ERR_CVAR_SET_NEVER);
    MPI_T_cvar_read(setting, text);
    CHECK_STR(text, "mpi_errors_return");

    MPI_T_pvar_session session;
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle errors = watch(session, "errors", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle comms = watch(session, "communicators", MPI_T_PVAR_CLASS_LEVEL);
    MPI_Barrier(MPI_COMM_NULL);
    MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
    MPI_Barrier(MPI_COMM_NULL);
    MPI_T_pvar_stop(session, errors);
    MPI_Barrier(MPI_COMM_NULL);
    CHECK_EQ(value(session, errors), 1);
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    CHECK_EQ(value(session, comms), 3);
    CHECK_EQ(MPI_T_pvar_reset(session, comms), MPI_T_ERR_PVAR_NO_WRITE);
    MPI_T_pvar_session_free(&session);
    CHECK_EQ(MPI_T_pvar_start(session, errors), MPI_T_ERR_INVALID_SESSION);
    MPI_Finalize();
    return MPI_T_finalize();
}
