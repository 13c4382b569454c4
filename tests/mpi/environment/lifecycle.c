// mpi: ranks=1,2
// What may be asked before, during and after MPI.
#include "check.h"

static void expect(int initialized, int finalized) {
    int flag, major, minor;
    MPI_Initialized(&flag);
    CHECK_EQ(flag, initialized);
    MPI_Finalized(&flag);
    CHECK_EQ(flag, finalized);
    MPI_Get_version(&major, &minor);
    CHECK(major == MPI_VERSION && minor == MPI_SUBVERSION);
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(text, &major);
    CHECK(strstr(text, FERRY_MPI_VERSION) && major == (int)strlen(text));
}

int main(void) {
    int level, flag, length;
    expect(0, 0);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    expect(1, 0);
    MPI_Query_thread(&flag);
    CHECK(level == MPI_THREAD_FUNNELED && flag == level);
    MPI_Is_thread_main(&flag);
    CHECK(flag);
    double start = MPI_Wtime();
    CHECK(MPI_Wtime() >= start && MPI_Wtick() > 0 && MPI_Wtick() < 0.1);

    char text[MPI_MAX_ERROR_STRING];
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
    MPI_Error_string(MPI_Send(text, -3, MPI_INT, 0, 0, MPI_COMM_SELF), text, &length);
    CHECK_STR(text, "MPI_Send: argument count: -3 is negative (MPI_ERR_COUNT)");

    MPI_Type_get_name(MPI_DATATYPE_NULL, text, &length);
    CHECK_STR(text, "MPI_DATATYPE_NULL");

    MPI_Info info;
    MPI_Abi_get_fortran_info(&info);
    CHECK(info == MPI_INFO_NULL);
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_integer_size", "4");
    CHECK_EQ(MPI_Abi_set_fortran_info(info), MPI_SUCCESS);
    MPI_Info_free(&info);
    MPI_Abi_get_fortran_info(&info);
    MPI_Info_get(info, "mpi_real16_supported", 9, text, &flag);
    CHECK_STR(text, "true");
    MPI_Info_set(info, "mpi_integer_size", "8");
    CHECK_ERROR(MPI_Abi_set_fortran_info(info), MPI_ERR_ABI);
    short truth[2] = {-1, -1};
    MPI_Abi_get_fortran_booleans(sizeof(short), &truth[1], &truth[0], &flag);
    CHECK(flag && truth[1] == 1 && truth[0] == 0);
    MPI_Finalize();
    expect(1, 1);
    return 0;
}
