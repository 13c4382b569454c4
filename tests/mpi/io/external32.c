// mpi: ranks=3 one-host
// Long accesses in external32, which go in pieces, by ranks that have different numbers of them.
#include "check.h"
#include <arpa/inet.h>

enum { PIECE = 1 << 20, MOST = 2 * PIECE + 77 };
static int out[2 * MOST], in[2 * MOST];

static int elements(MPI_Status *status, MPI_Datatype type) {
    int count;
    MPI_Get_elements(status, type, &count);
    return count;
}

// One item of `count` ints with gaps, in a file in which the ranks take turns.
static void one_huge_item(MPI_File file, int rank, int size, int count) {
    MPI_Datatype memory, turn;
    MPI_Status status;
    MPI_Type_vector(count, 1, 2, MPI_INT, &memory), MPI_Type_commit(&memory);
    MPI_Type_create_resized(MPI_INT, 0, 4 * size, &turn), MPI_Type_commit(&turn);
    MPI_File_set_view(file, 4 * rank, MPI_INT, turn, "external32", MPI_INFO_NULL);
    MPI_File_write_at_all(file, 0, out, 1, memory, &status);
    CHECK_EQ(elements(&status, memory), count);
    MPI_File_read_at_all(file, 0, in, 1, memory, &status);
    for (int i = 0; i < 2 * count; i++)
        CHECK_EQ(in[i], i % 2 ? 0 : out[i]);
    MPI_File_set_view(file, 4 * rank, MPI_INT, turn, "native", MPI_INFO_NULL);
    MPI_File_read_at(file, 0, in, count, MPI_INT, &status);
    for (int i = 0; i < count; i++)
        CHECK_EQ((int)ntohl((unsigned)in[i]), out[2 * i]);
    MPI_Type_free(&memory), MPI_Type_free(&turn);
}

// Items of two types, of which a read finds fewer than it asks for.
static void mixed_items(MPI_File file) {
    MPI_Datatype pair;
    MPI_Status status;
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4},
                           (MPI_Datatype[]){MPI_INT, MPI_UNSIGNED}, &pair);
    MPI_Type_commit(&pair);
    MPI_File_set_view(file, 0, MPI_BYTE, MPI_BYTE, "external32", MPI_INFO_NULL);
    MPI_File_write_at(file, 0, out, PIECE + 5, pair, &status);
    MPI_File_read_at(file, 0, in, MOST, pair, &status);
    CHECK_EQ(elements(&status, pair), 2 * (PIECE + 5));
    CHECK(!memcmp(in, out, 8 * (PIECE + 5)));
    MPI_Type_free(&pair);
}

int main(void) {
    MPI_Init(NULL, NULL);
    int rank = world_rank(), mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    for (int i = 0; i < 2 * MOST; i++)
        out[i] = 3 * i + rank;
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, "turns", mode, MPI_INFO_NULL, &file);
    one_huge_item(file, rank, world_size(), MOST - rank * PIECE);
    MPI_File_close(&file);
    if (rank == 0) {
        MPI_File_open(MPI_COMM_SELF, "pairs", mode, MPI_INFO_NULL, &file);
        mixed_items(file);
        MPI_File_close(&file);
    }
    return MPI_Finalize();
}
