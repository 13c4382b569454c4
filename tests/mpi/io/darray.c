// mpi: ranks=1,3
// A matrix dealt out in cyclic columns, written and read back in every collective form.
#include "check.h"

enum { ROWS = 300, COLUMNS = 630 };

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    int rank = world_rank(), ranks = world_size(), count = ROWS * COLUMNS / ranks, found;
    MPI_Datatype share, etype, filetype;
    MPI_Type_create_darray(ranks, rank, 2, (int[]){ROWS, COLUMNS},
                           (int[]){MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_CYCLIC}, (int[]){0, 2},
                           (int[]){1, ranks}, MPI_ORDER_C, MPI_INT, &share);
    MPI_Type_commit(&share);
    int *out = malloc(count * sizeof *out), *in = malloc(ROWS * COLUMNS * sizeof *in);
    MPI_File file;
#ifdef MPIO_USES_MPI_REQUEST
    MPIO_Request request;
#else
#error "the older names for requests are missing"
#endif
    MPI_Status status;
    // Past 4 GiB, in a sparse file.
    MPI_Offset start = (5LL << 30) + 12, size;
    MPI_File_open(MPI_COMM_WORLD, "ufs:matrix", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL,
                  &file);
    for (int form = 0; form < 3; form++) {
        for (int i = 0; i < count; i++)
            out[i] = form + (i / 2 * ranks + rank) * 2 + i % 2;
        MPI_File_set_view(file, start, MPI_INT, share, "native", MPI_INFO_NULL);
        if (form == 0) {
            MPI_File_write_all(file, out, count, MPI_INT, &status);
            MPI_File_read_at_all(file, 0, in, count + 5, MPI_INT, &status);
        } else if (form == 1) {
            MPI_File_iwrite_all(file, out, count, MPI_INT, &request);
            MPI_Wait(&request, &status);
            MPI_File_iread_at(file, 0, in, count + 5, MPI_INT, &request);
            MPI_Wait(&request, &status);
        } else {
            MPI_File_write_at_all_begin(file, 0, out, count, MPI_INT);
            MPI_File_write_at_all_end(file, out, &status);
            MPI_File_read_all_begin(file, in, count + 5, MPI_INT);
            MPI_File_read_all_end(file, in, &status);
        }
        MPI_Get_count(&status, MPI_INT, &found);
        CHECK_EQ(found, count);
        CHECK(memcmp(in, out, count * sizeof *in) == 0);

        char datarep[MPI_MAX_DATAREP_STRING];
        MPI_File_get_view(file, &size, &etype, &filetype, datarep);
        CHECK(size == start && etype == MPI_INT);
        CHECK_STR(datarep, "native");
        MPI_Type_free(&filetype);
        MPI_File_sync(file);
        MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "native", MPI_INFO_NULL);
        MPI_File_read_at(file, start, in, ROWS * COLUMNS, MPI_INT, &status);
        for (int i = 0; i < ROWS * COLUMNS; i++)
            CHECK_EQ(in[i], form + i);
    }
    MPI_File_get_size(file, &size);
    CHECK_EQ(size, start + ROWS * COLUMNS * sizeof(int));
    MPI_File_set_size(file, 10);
    MPI_File_preallocate(file, 100);
    MPI_File_get_size(file, &size);
    CHECK_EQ(size, 100);
    MPI_File_close(&file);
    MPI_Type_free(&share);
    free(out), free(in);
    return MPI_Finalize();
}
