// Programs with a fault that usually goes unnoticed, and one with none.
#include "check.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, other, ints[64];
static float floats[64];
static MPI_Request request;

// Two ints and a float, or an int, a float and an int.
static MPI_Datatype mixture(int float_at) {
    MPI_Datatype type, fields[] = {MPI_INT, MPI_INT, MPI_INT};
    fields[float_at] = MPI_FLOAT;
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, 4, 8}, fields, &type);
    MPI_Type_commit(&type);
    return type;
}

static void correct(void) {
    MPI_Datatype mixed = mixture(2), spread;
    MPI_Type_vector(4, 1, 2, MPI_INT, &spread);
    MPI_Type_commit(&spread);
    const struct {
        MPI_Datatype sent, received;
        int count;
    } pairs[] = {{spread, MPI_INT, 1},   {MPI_INT, spread, 3},    {MPI_2INT, MPI_INT, 2},
                 {MPI_INT, mixed, 2},    {mixed, mixed, 2},       {MPI_BYTE, MPI_INT, 8},
                 {mixed, MPI_PACKED, 1}, {MPI_DOUBLE, MPI_INT, 0}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        MPI_Sendrecv(ints, pairs[i].count, pairs[i].sent, other, 0, floats,
                     pairs[i].received == MPI_PACKED ? 12 : 8, pairs[i].received, other, 0, WORLD,
                     IGNORE);

    // The gaps of a send buffer are free, and so is all of it once the send is seen to be over.
    MPI_Isend(ints, 1, spread, other, 0, WORLD, &request);
    ints[1]++;
    MPI_Recv(floats, 4, MPI_INT, other, 0, WORLD, IGNORE);
    for (int done = 0; !done;)
        MPI_Request_get_status(request, &done, IGNORE);
    ints[0]++;
    MPI_Wait(&request, IGNORE);

    MPI_Send_init(ints, 1, MPI_INT, other, 0, WORLD, &request);
    for (int round = 0, got; round < 3; round++) {
        ints[0] = round;
        MPI_Start(&request);
        MPI_Recv(&got, 1, MPI_INT, other, 0, WORLD, IGNORE);
        MPI_Wait(&request, IGNORE);
        CHECK_EQ(got, round);
    }
    MPI_Request_free(&request);
    MPI_Bcast(ints, rank ? 4 : 1, rank ? MPI_INT : spread, 0, WORLD);
    MPI_Type_free(&mixed);
    MPI_Type_free(&spread);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    rank = world_rank(), other = 1 - rank;
    MPI_Datatype own = rank ? MPI_FLOAT : MPI_INT;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
#define WHEN(name) if (strcmp(argv[1], name) == 0)
    WHEN("correct") { correct(); }
    WHEN("buffering") {
        MPI_Send(ints, 1, MPI_INT, other, 7, comm);
        MPI_Recv(ints, 1, MPI_INT, other, 7, comm, IGNORE);
    }
    WHEN("types") {
        if (rank == 0)
            MPI_Send(ints, 4, MPI_INT, 1, 7, WORLD);
        else
            MPI_Recv(floats, 8, MPI_FLOAT, 0, 7, WORLD, IGNORE);
    }
    WHEN("fields") {
        MPI_Message message;
        MPI_Isend(ints, 1, mixture(1), other, 7, WORLD, &request);
        MPI_Mprobe(other, 7, WORLD, &message, IGNORE);
        MPI_Mrecv(floats, 1, mixture(2), &message, IGNORE);
        MPI_Wait(&request, IGNORE);
    }
    WHEN("replace") { MPI_Sendrecv_replace(ints, 1, own, other, 7, other, 7, WORLD, IGNORE); }
    WHEN("bcast") {
        for (int i = 0; i < 200; i++)
            MPI_Bcast(ints, 4, i < 199 ? MPI_INT : own, 0, WORLD);
    }
    WHEN("gatherv") {
        MPI_Igatherv(ints, 1, own, floats, (int[]){1, 1}, (int[]){0, 1}, MPI_INT, 0, WORLD,
                     &request);
        MPI_Wait(&request, IGNORE);
    }
    WHEN("operations") {
        MPI_Allreduce(ints, ints + 1, 1, MPI_INT, rank ? MPI_MAX : MPI_SUM, WORLD);
    }
    WHEN("changed") {
        MPI_Isend(ints, 64, MPI_INT, other, 7, WORLD, &request);
        ints[63]++;
        MPI_Recv(floats, 64, MPI_INT, other, 7, WORLD, IGNORE);
        MPI_Waitall(1, &request, &(MPI_Status){0});
    }
    WHEN("changed-operand") {
        MPI_Iallreduce(ints, ints + 1, 1, MPI_INT, MPI_SUM, WORLD, &request);
        ints[0]++;
        MPI_Wait(&request, IGNORE);
    }
    WHEN("leaks") {
        MPI_Isend(ints, 1, MPI_INT, other, 7, WORLD, &request);
        MPI_Recv(floats, 1, MPI_INT, other, 7, WORLD, IGNORE);
        mixture(0);
    }
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
