// mpi: ranks=2 one-host
// A representation of the program's that stores each int in one byte.
#include "check.h"

static int extent(MPI_Datatype type, MPI_Aint *extent, void *state) {
    *extent = 1;
    return type == MPI_INT && *(int *)state == 7 ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int widen(void *memory, MPI_Datatype type, int count, void *file, MPI_Offset at,
                 void *state) {
    (void)type, (void)state;
    for (int i = 0; i < count; i++)
        ((int *)memory)[at + i] = ((char *)file)[i];
    return MPI_SUCCESS;
}

static int narrow(void *memory, MPI_Datatype type, int count, void *file, MPI_Offset at,
                  void *state) {
    (void)type, (void)state;
    for (int i = 0; i < count; i++) {
        if (((int *)memory)[at + i] > 127)
            return MPI_ERR_OTHER;
        ((char *)file)[i] = (char)((int *)memory)[at + i];
    }
    return MPI_SUCCESS;
}

int main(void) {
    MPI_Init(NULL, NULL);
    int rank = world_rank(), state = 7, out[2] = {'a' + rank, 'c' + rank}, in[3] = {0}, count;
    CHECK_ERROR(MPI_Register_datarep("bytes", widen, narrow, extent, &state), MPI_SUCCESS);
    CHECK_ERROR(MPI_Register_datarep("bytes", widen, narrow, extent, &state), MPI_ERR_DUP_DATAREP);
    MPI_Datatype alternate, three;
    MPI_Type_vector(2, 1, 2, MPI_INT, &alternate);
    MPI_Type_contiguous(3, MPI_INT, &three);
    MPI_Type_commit(&alternate);
    MPI_Type_commit(&three);
    MPI_File file;
    MPI_Status status;
    MPI_Aint size;
    MPI_File_open(MPI_COMM_WORLD, "text", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    CHECK_ERROR(MPI_File_set_view(file, rank, MPI_INT, alternate, "bytes", MPI_INFO_NULL),
                MPI_SUCCESS);
    MPI_File_get_type_extent(file, alternate, &size);
    CHECK_EQ(size, 3);
    CHECK_ERROR(MPI_File_write_at_all(file, 0, out, 2, MPI_INT, &status), MPI_SUCCESS);
    CHECK_ERROR(MPI_File_write_all(file, &(int){200 * rank}, 1, MPI_INT, &status),
                MPI_ERR_CONVERSION);

    MPI_File_set_view(file, 2, MPI_INT, MPI_INT, "bytes", MPI_INFO_NULL);
    MPI_File_read(file, in, 1, three, &status);
    MPI_Get_elements(&status, three, &count);
    CHECK(count == 2 && in[0] == 'c' && in[1] == 'd' && in[2] == 0);
    MPI_File_close(&file);
    MPI_Type_free(&alternate);
    MPI_Type_free(&three);
    return MPI_Finalize();
}
