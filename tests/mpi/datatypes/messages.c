// mpi: ranks=2
// Layouts that differ between sender and receiver, at sizes around the transport's chunks.
#include "check.h"

// Rank 0 sends a matrix by columns, rank 1 receives it into every other element and sends it back.
static void transpose(int rows, int columns) {
    int count = rows * columns;
    double *data = malloc(2 * count * sizeof *data);
    MPI_Datatype column, type;
    MPI_Request request;
    MPI_Type_vector(rows, 1, world_rank() == 0 ? columns : 2, MPI_DOUBLE, &column);
    MPI_Type_create_resized(column, 0, (world_rank() == 0 ? 1 : 2 * rows) * sizeof *data, &type);
    MPI_Type_commit(&type);
    for (int i = 0; i < 2 * count; i++)
        data[i] = world_rank() == 0 ? i : -1;
    if (world_rank() == 0)
        MPI_Isend(data, columns, type, 1, 0, MPI_COMM_WORLD, &request);
    else
        MPI_Irecv(data, columns, type, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Datatype again;
    MPI_Type_dup(type, &again);
    // The request keeps the type alive.
    MPI_Type_free(&type);
    MPI_Type_free(&column);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; world_rank() == 1 && i < count; i++) {
        CHECK_EQ(data[2 * i], i % rows * columns + i / rows);
        CHECK_EQ(data[2 * i + 1], -1);
    }
    for (int i = 0; world_rank() == 0 && i < count; i++)
        data[i] = -1;
    if (world_rank() == 1)
        MPI_Send(data, columns, again, 0, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(data, columns, again, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; world_rank() == 0 && i < 2 * count; i++)
        CHECK_EQ(data[i], i);
    MPI_Type_free(&again);
    free(data);
}

// A message that ends inside an item, received at absolute addresses.
static void part_of_an_item(void) {
    int sent[3] = {1, 2, 3}, on_stack[2] = {0}, *on_heap = calloc(2, sizeof(int)), count;
    MPI_Aint at[2];
    MPI_Datatype type;
    MPI_Status status;
    MPI_Get_address(on_stack, &at[0]);
    MPI_Get_address(on_heap, &at[1]);
    CHECK_EQ(MPI_Aint_add(at[0], MPI_Aint_diff(at[1], at[0])), at[1]);
    MPI_Type_create_hindexed_block(2, 2, at, MPI_INT, &type);
    MPI_Type_commit(&type);
    int peer = 1 - world_rank();
    MPI_Sendrecv(sent, 3, MPI_INT, peer, 0, MPI_BOTTOM, 1, type, peer, 0, MPI_COMM_WORLD, &status);
    CHECK(on_stack[0] == 1 && on_stack[1] == 2 && on_heap[0] == 3 && on_heap[1] == 0);
    MPI_Get_count(&status, type, &count);
    CHECK_EQ(count, MPI_UNDEFINED);
    MPI_Get_elements(&status, type, &count);
    CHECK_EQ(count, 3);
    MPI_Get_elements(&status, MPI_DOUBLE, &count);
    CHECK_EQ(count, MPI_UNDEFINED);
    MPI_Type_free(&type);
    free(on_heap);
}

int main(void) {
    MPI_Init(NULL, NULL);
    int shapes[][2] = {{3, 2}, {9, 17}, {64, 64}, {1031, 5}, {5, 1031}, {301, 517}, {20000, 11}};
    for (int i = 0; i < 7; i++)
        transpose(shapes[i][0], shapes[i][1]);
    part_of_an_item();
    MPI_Finalize();
}
