// mpi: ranks=1 one-host
// The portable representation has the standard's bytes, and comes back as it went.
#include "check.h"
#include <stddef.h>

typedef struct {
    short s;
    long l;
    long double x;
} record;

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Datatype type, fields[] = {MPI_SHORT, MPI_LONG, MPI_LONG_DOUBLE};
    MPI_Aint at[] = {offsetof(record, s), offsetof(record, l), offsetof(record, x)};
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, at, fields, &type);
    MPI_Type_commit(&type);

    record from[2] = {{0x0102, -2, -3.0L}, {7, 8, 1.0L / 3}}, to[2] = {{0}};
    unsigned char packed[45], first[22] = {1, 2, 0xff, 0xff, 0xff, 0xfe, 0xc0, 0x00, 0x80};
    MPI_Aint size, position = 1;
    MPI_Pack_external_size("external32", 2, type, &size);
    CHECK_EQ(size, 44);
    MPI_Pack_external("external32", from, 2, type, packed, sizeof packed, &position);
    CHECK_EQ(position, 45);
    CHECK(memcmp(packed + 1, first, sizeof first) == 0);
    MPI_Count large = 1;
    MPI_Unpack_external_c("external32", packed, sizeof packed, &large, to, 2, type);
    CHECK_EQ(large, 45);
    for (int i = 0; i < 2; i++)
        CHECK(to[i].s == from[i].s && to[i].l == from[i].l && to[i].x == from[i].x);
    MPI_Type_free(&type);
    MPI_Finalize();
}
