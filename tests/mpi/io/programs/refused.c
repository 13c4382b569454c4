// Writes to a file system that is too small, and opens a file that it may not.
#include "check.h"

enum { COUNT = 1 << 18 };

static void refused(int code, int expected, const char *name) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    CHECK_ERROR(code, expected);
    MPI_Error_string(code, text, &length);
    CHECK(strstr(text, name));
}

int main(void) {
    MPI_Init(NULL, NULL);
    int *data = calloc(COUNT, sizeof *data), mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
    MPI_File file;
    MPI_Request request;
    MPI_Status status;
    refused(MPI_File_open(MPI_COMM_WORLD, "small/locked", mode, MPI_INFO_NULL, &file),
            MPI_ERR_ACCESS, "locked");

    MPI_File_open(MPI_COMM_WORLD, "small/big.dat", mode, MPI_INFO_NULL, &file);
    // Only rank 1 has anything to write.
    refused(MPI_File_write_all(file, data, COUNT * world_rank(), MPI_INT, &status),
            MPI_ERR_NO_SPACE, "big.dat");
    refused(MPI_File_write_at(file, 0, data, COUNT, MPI_INT, &status), MPI_ERR_NO_SPACE, "big.dat");
    refused(MPI_File_preallocate(file, 1 << 22), MPI_ERR_NO_SPACE, "big.dat");

    MPI_Datatype alternate;
    MPI_Type_create_resized(MPI_INT, 0, 8, &alternate);
    MPI_Type_commit(&alternate);
    MPI_File_set_view(file, 4 * world_rank(), MPI_INT, alternate, "native", MPI_INFO_NULL);
    refused(MPI_File_write_all(file, data, COUNT, MPI_INT, &status), MPI_ERR_NO_SPACE, "big.dat");
    MPI_File_iwrite_all(file, data, COUNT, MPI_INT, &request);
    refused(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE, "big.dat");
    CHECK_ERROR(MPI_File_close(&file), MPI_SUCCESS);
    MPI_Type_free(&alternate);
    free(data);
    return MPI_Finalize();
}
