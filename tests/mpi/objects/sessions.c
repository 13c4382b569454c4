// mpi: ranks=4
// Sessions, one after another, make communicators without MPI_Init.
#include "check.h"

static void use_session(void) {
    MPI_Session session;
    MPI_Group all, halves[2];
    MPI_Comm comm, inter;
    char name[MPI_MAX_PSET_NAME_LEN];
    int length = 0, rank, sum;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, NULL);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, name);
    CHECK_STR(name, "mpi://WORLD");
    MPI_Group_from_session_pset(session, name, &all);
    MPI_Comm_create_from_group(all, "all", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(sum, 6);
    CHECK_ERROR(MPI_Comm_remote_size(comm, &sum), MPI_ERR_COMM);

    int side = rank / 2;
    for (int i = 0; i < 2; i++)
        MPI_Group_incl(all, 2, (int[]){2 * i, 2 * i + 1}, &halves[i]);
    MPI_Intercomm_create_from_groups(halves[side], 1, halves[!side], 1, "halves", MPI_INFO_NULL,
                                     MPI_ERRORS_ARE_FATAL, &inter);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, inter);
    CHECK_EQ(sum, side ? 1 : 5);

    for (int i = 0; i < 2; i++)
        MPI_Group_free(&halves[i]);
    MPI_Group_free(&all);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    CHECK(session == MPI_SESSION_NULL);
}

// A communicator shows which session it belongs to by the kinds of memory that it lists.
static void the_group_of_a_file_keeps_its_session(void) {
    static const char key[] = "mpi_memory_alloc_kinds";
    MPI_Info info;
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_File file;
    char kinds[100];
    int length = sizeof kinds, found;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, "mpi:alloc_mem");
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "first", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    CHECK_EQ(MPI_File_open(comm, "file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file),
             MPI_SUCCESS);
    MPI_Info_free(&info), MPI_Group_free(&group), MPI_Comm_free(&comm);

    MPI_File_get_group(file, &group);
    MPI_Comm_create_from_group(group, "second", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_get_info(comm, &info);
    MPI_Info_get_string(info, key, &length, kinds, &found);
    CHECK_STR(kinds, "mpi,system,mpi:alloc_mem");
    MPI_Info_free(&info), MPI_Group_free(&group), MPI_Comm_free(&comm), MPI_File_close(&file);
    MPI_Session_finalize(&session);
}

int main(void) {
    MPI_Info info;
    MPI_Session session;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_PLENTY");
    CHECK_ERROR(MPI_Session_init(info, MPI_ERRORS_RETURN, &session), MPI_ERR_ARG);
    MPI_Info_free(&info);

    use_session();
    use_session();
    the_group_of_a_file_keeps_its_session();
    int initialized;
    MPI_Initialized(&initialized);
    CHECK(!initialized);
    return 0;
}
