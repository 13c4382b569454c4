// mpi: ranks=2
// A failure has its class on every rank, names the file, and goes to the file's handler.
#include "check.h"

static int heard;

static void forgive(MPI_File *file, int *code, ...) {
    (void)file;
    heard++;
    *code = MPI_SUCCESS;
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Info none = MPI_INFO_NULL;
    MPI_File file, other;
    MPI_Request request;
    MPI_Status status;
    char text[MPI_MAX_ERROR_STRING];
    int length, create = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY;

    int code = MPI_File_open(world, "absent.dat", MPI_MODE_RDONLY, none, &file);
    CHECK_ERROR(code, MPI_ERR_NO_SUCH_FILE);
    MPI_Error_string(code, text, &length);
    CHECK(strstr(text, "absent.dat") && file == MPI_FILE_NULL);
    CHECK_ERROR(MPI_File_delete("absent.dat", none), MPI_ERR_NO_SUCH_FILE);
    CHECK_ERROR(MPI_File_open(world, ".", MPI_MODE_RDONLY, none, &file), MPI_ERR_BAD_FILE);
    CHECK_ERROR(MPI_File_open(world, "x", MPI_MODE_RDONLY | MPI_MODE_RDWR, none, &file),
                MPI_ERR_AMODE);
    CHECK_ERROR(MPI_File_open(world, "x", create | world_rank() * MPI_MODE_APPEND, none, &file),
                MPI_ERR_NOT_SAME);
    CHECK_ERROR(MPI_File_sync(MPI_FILE_NULL), MPI_ERR_FILE);

    CHECK_ERROR(MPI_File_open(world, "x", create, none, &file), MPI_SUCCESS);
    CHECK_ERROR(MPI_File_open(world, "x", create, none, &other), MPI_ERR_FILE_EXISTS);
    CHECK_ERROR(MPI_File_read(file, text, 1, MPI_CHAR, &status), MPI_ERR_ACCESS);
    CHECK_ERROR(MPI_File_seek(file, -1, MPI_SEEK_SET), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_write_all_end(file, text, &status), MPI_ERR_IO);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "xdr", none),
                MPI_ERR_UNSUPPORTED_DATAREP);
    int disorders[][2] = {{-2, 2}, {3, 0}, {0, 1}};
    for (int i = 0; i < 3; i++) {
        MPI_Datatype filetype;
        MPI_Type_create_indexed_block(2, 2, disorders[i], MPI_INT, &filetype);
        MPI_Type_commit(&filetype);
        CHECK_ERROR(MPI_File_set_view(file, 64, MPI_INT, filetype, "native", none), MPI_ERR_IO);
        MPI_Type_free(&filetype);
    }
    MPI_File_iwrite_at_all(file, -world_rank(), text, 1, MPI_CHAR, &request);
    CHECK_ERROR(MPI_Wait(&request, &status), MPI_ERR_ARG);

    MPI_Errhandler handler;
    MPI_File_create_errhandler(forgive, &handler);
    MPI_File_set_errhandler(file, handler);
    MPI_Errhandler_free(&handler);
    CHECK_EQ(MPI_File_write_at(file, -1, text, 1, MPI_CHAR, &status), MPI_SUCCESS);
    CHECK_EQ(heard, 1);

    // The handler also hears of a failure to close, after which the handle has gone.
    MPI_File_open(world, "y", create | MPI_MODE_DELETE_ON_CLOSE, none, &other);
    MPI_File_get_errhandler(file, &handler);
    MPI_File_set_errhandler(other, handler);
    MPI_Errhandler_free(&handler);
    CHECK(world_rank() != 0 || remove("y") == 0);
    CHECK_EQ(MPI_File_close(&other), MPI_SUCCESS);
    CHECK(heard == 2 && other == MPI_FILE_NULL);
    MPI_File_close(&file);
    return MPI_Finalize();
}
