// mpi: ranks=1,2,3
// Partitioned sends round a ring, divided differently at each end.
#include "check.h"

static int rank, size, left, right;

static void wait_for_partition(MPI_Request request, int partition) {
    for (int arrived = 0; !arrived;)
        MPI_Parrived(request, partition, &arrived);
}

// The receiver's items are three ints with gaps, which the sender's partitions may cut. In one
// round it waits for the whole message, and in the others it asks for each partition.
static void partitions_arrive_in_any_order(int sent_parts, int received_parts, int scale,
                                           int waits_at_once) {
    int total = sent_parts * received_parts * scale, each = total / received_parts;
    int *out = calloc((size_t)total + 1, sizeof *out),
        *in = calloc(2 * (size_t)total + 1, sizeof *in), count;
    MPI_Datatype spread, triple;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spread);
    MPI_Type_contiguous(3, spread, &triple);
    MPI_Type_commit(&triple);
    MPI_Psend_init(out, sent_parts, total / sent_parts, MPI_INT, right, 7, MPI_COMM_WORLD,
                   MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, received_parts, each / 3, triple, left, 7, MPI_COMM_WORLD, MPI_INFO_NULL,
                   &requests[1]);
    MPI_Type_free(&spread), MPI_Type_free(&triple);
    for (int round = 0; round < 3; round++) {
        MPI_Startall(2, requests);
        for (int i = 0; i < total; i++)
            out[i] = i + rank + round;
        if (round == 0)
            MPI_Pready_range(0, sent_parts - 1, requests[0]);
        for (int part = sent_parts - 1; part >= 0 && round == 1; part--)
            MPI_Pready(part, requests[0]);
        for (int part = 0; part < sent_parts && round == 2; part += 2)
            MPI_Pready_list(part + 1 < sent_parts ? 2 : 1, (int[]){part, part + 1}, requests[0]);
        if (round == waits_at_once)
            MPI_Wait(&requests[1], &statuses[1]);
        for (int part = 0; part < received_parts; part++) {
            wait_for_partition(requests[1], part);
            for (int i = part * each; i < (part + 1) * each; i++)
                CHECK(in[2 * i] == i + left + round && !in[2 * i + 1]);
        }
        MPI_Waitall(round == waits_at_once ? 1 : 2, requests, statuses);
        MPI_Get_count(&statuses[1], MPI_INT, &count);
        CHECK(statuses[1].MPI_SOURCE == left && statuses[1].MPI_TAG == 7 && count == total);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
    free(out), free(in);
}

// A long send ends only if its receiver takes the messages while it waits in a barrier.
static void rounds_arrive_while_other_calls_wait(int each) {
    enum { PARTS = 8, ROUNDS = 6 };
    int total = PARTS * each, *out = calloc((size_t)total + 1, sizeof *out),
        *in = calloc((size_t)total + 1, sizeof *in);
    MPI_Request send, receive;
    MPI_Psend_init(out, PARTS, each, MPI_INT, right, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &send);
    MPI_Precv_init(in, PARTS, each, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &receive);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Start(&receive), MPI_Start(&send);
        for (int i = 0; i < total; i++)
            out[i] = i + round;
        for (int part = 0; part < PARTS; part++)
            MPI_Pready(part * 3 % PARTS, send);
        if (round % 2 && rank % 2)
            MPI_Barrier(MPI_COMM_WORLD);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        if (round % 2 && rank % 2 == 0)
            MPI_Barrier(MPI_COMM_WORLD);
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
        for (int i = 0; i < total; i++)
            CHECK_EQ(in[i], i + round);
    }
    MPI_Request_free(&send), MPI_Request_free(&receive);
    free(out), free(in);
}

static void a_short_buffer_takes_what_fits(int each) {
    int *out = malloc(6 * (size_t)each * sizeof *out), *in = calloc(6 * (size_t)each, sizeof *in);
    MPI_Request send, receive;
    for (int i = 0; i < 6 * each; i++)
        out[i] = i + 1;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Psend_init(out, 3, 2 * each, MPI_INT, right, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &send);
    MPI_Precv_init(in, 3, each, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &receive);
    for (int round = 0; round < 2; round++) {
        CHECK_ERROR(MPI_Pready(0, send), MPI_ERR_REQUEST);
        MPI_Start(&receive), MPI_Start(&send);
        CHECK_ERROR(MPI_Pready_range(2, 1, send), MPI_ERR_ARG);
        for (int part = 2; part >= 0; part--)
            MPI_Pready(part, send);
        CHECK_ERROR(MPI_Wait(&receive, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
        for (int i = 0; i < 6 * each; i++)
            CHECK_EQ(in[i], i < 3 * each ? i + 1 : 0);
    }
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Request_free(&send), MPI_Request_free(&receive);
    free(out), free(in);
}

// Quick rounds may teach the sender to hold short partitions. They must not wait for the later
// ones.
static void a_ready_partition_leaves_while_its_sender_waits(void) {
    enum { PARTS = 16, ROUNDS = 200 };
    int out[PARTS], in[PARTS];
    MPI_Request requests[2];
    MPI_Psend_init(out, PARTS, 1, MPI_INT, right, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, PARTS, 1, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Startall(2, requests);
        for (int part = 0; part < PARTS; part++) {
            out[part] = part + round;
            MPI_Pready(part, requests[0]);
            if (round % 50 == 49 && part == 2) {
                if (rank % 2 || size == 1)
                    wait_for_partition(requests[1], part);
                MPI_Barrier(MPI_COMM_WORLD);
            }
        }
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        for (int part = 0; part < PARTS; part++)
            CHECK_EQ(in[part], part + round);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

static void pairs_form_in_the_order_of_their_making(void) {
    MPI_Request requests[4], ordinary;
    int out[2][2] = {{1, 2}, {3, 4}}, in[2][2] = {0}, flag;
    MPI_Irecv(&flag, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &ordinary);
    for (int i = 0; i < 2; i++) {
        MPI_Psend_init(out[i], 2, 1, MPI_INT, right, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &requests[i]);
        MPI_Precv_init(in[i], 2, 1, MPI_INT, left, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                       &requests[2 + i]);
    }
    for (int i = 3; i >= 0; i--)
        MPI_Start(&requests[i]);
    MPI_Pready(1, requests[1]);
    wait_for_partition(requests[3], 1);
    MPI_Parrived(requests[3], 0, &flag);
    CHECK(in[1][1] == 4 && !flag);
    MPI_Barrier(MPI_COMM_WORLD);

    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Pready(1, requests[1]), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Pready_range(0, 2, requests[0]), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Pready(0, requests[2]), MPI_ERR_REQUEST);
    CHECK_ERROR(MPI_Parrived(requests[2], 2, &flag), MPI_ERR_ARG);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);

    MPI_Pready(0, requests[1]), MPI_Pready_range(0, 1, requests[0]);
    for (int i = 0; i < 4; i++)
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE), MPI_Request_free(&requests[i]);
    MPI_Test(&ordinary, &flag, MPI_STATUS_IGNORE);
    CHECK(!memcmp(in, out, sizeof in) && !flag);
    MPI_Cancel(&ordinary), MPI_Wait(&ordinary, MPI_STATUS_IGNORE);
}

static void an_empty_partition_waits_for_its_sender(void) {
    MPI_Request send, receive;
    int arrived;
    MPI_Psend_init(NULL, 2, 0, MPI_INT, rank, 1, MPI_COMM_WORLD, MPI_INFO_NULL, &send);
    MPI_Precv_init(NULL, 2, 0, MPI_INT, rank, 1, MPI_COMM_WORLD, MPI_INFO_NULL, &receive);
    MPI_Start(&receive), MPI_Start(&send);
    MPI_Parrived(receive, 0, &arrived);
    CHECK(!arrived);
    MPI_Pready_range(0, 1, send);
    wait_for_partition(receive, 0);
    MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_Wait(&receive, MPI_STATUS_IGNORE);
    MPI_Request_free(&send), MPI_Request_free(&receive);
}

int main(void) {
    MPI_Init(NULL, NULL);
    rank = world_rank(), size = world_size();
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    for (int scale = 0; scale < 5000; scale = 60 * scale + 1) {
        for (int round = 0; round < 3; round++) {
            partitions_arrive_in_any_order(1, 4, 3 * scale, round);
            partitions_arrive_in_any_order(9, 5, scale, round);
        }
        rounds_arrive_while_other_calls_wait(8 * scale);
        a_short_buffer_takes_what_fits(scale + 1);
    }
    a_ready_partition_leaves_while_its_sender_waits();
    pairs_form_in_the_order_of_their_making();
    an_empty_partition_waits_for_its_sender();
    return MPI_Finalize();
}
