// mpi: ranks=3
// An argument that one rank of a collective call gets wrong fails the call on all, and no later
// one.
#include "check.h"

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Info none = MPI_INFO_NULL;
    MPI_File file;
    MPI_Request request;
    MPI_Status status;
    MPI_Offset size;
    int odd = world_rank() == 1, word = 5, mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
    int count = odd ? -1 : 1;
    MPI_Datatype type = odd ? MPI_DATATYPE_NULL : MPI_INT;

    CHECK_ERROR(MPI_File_open(world, odd ? NULL : "x", mode, none, &file), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_open(world, "x", mode, none, &file), MPI_SUCCESS);
    CHECK_ERROR(MPI_File_set_size(file, count), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_preallocate(file, count), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_seek_shared(file, 0, odd ? -5 : MPI_SEEK_SET), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_set_view(file, count, MPI_INT, MPI_INT, "native", none), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, type, "native", none), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, odd ? "xdr" : "native", none),
                MPI_ERR_UNSUPPORTED_DATAREP);
    CHECK_ERROR(MPI_File_write_all(file, &word, count, MPI_INT, &status), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_File_read_at_all(file, 0, &word, 1, type, &status), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_File_write_ordered(file, odd ? NULL : &word, 1, MPI_INT, &status),
                MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_File_write_all_begin(file, &word, count, MPI_INT), MPI_ERR_COUNT);
    int code = MPI_File_iwrite_at_all(file, 0, &word, count, MPI_INT, &request);
    CHECK_ERROR(odd ? code : MPI_Wait(&request, &status), MPI_ERR_COUNT);

    MPI_File_get_size(file, &size);
    CHECK_EQ(size, 0);
    CHECK_ERROR(MPI_File_write_at_all(file, 0, &word, 1, MPI_INT, &status), MPI_SUCCESS);
    CHECK_ERROR(MPI_File_close(&file), MPI_SUCCESS);
    return MPI_Finalize();
}
