// mpi: ranks=1,2,3
// Sends, receives and probes round a ring of any size.
#include "check.h"

static int rank, size, left, right;

// Bytes on either side of every protocol's limits.
static const int SIZES[] = {0, 1, 7, 33, 57, 1000, 4097, 70001, 1200003};
enum { SIZE_COUNT = sizeof SIZES / sizeof *SIZES, LARGEST = 1200003 };

static unsigned char out[LARGEST], in[2 * LARGEST + 1];

static unsigned char byte_of(int sender, int index) {
    return (unsigned char)(1 + (sender * 31 + index) % 251);
}

static void check_arrival(const MPI_Status *status, int tag, int bytes, int stride) {
    int count = -1;
    MPI_Get_count(status, MPI_BYTE, &count);
    CHECK(status->MPI_SOURCE == left && status->MPI_TAG == tag && count == bytes);
    for (int i = 0; i <= bytes * stride; i++)
        CHECK(in[i] == (i < bytes * stride && i % stride == 0 ? byte_of(left, i / stride) : 0));
    memset(in, 0, (size_t)bytes * stride);
}

static void every_mode_delivers(void) {
    typedef int blocking(const void *, int, MPI_Datatype, int, int, MPI_Comm);
    typedef int starting(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
    blocking *sends[] = {MPI_Send, MPI_Ssend, MPI_Bsend, MPI_Rsend};
    starting *starts[] = {MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Irsend};
    starting *inits[] = {MPI_Send_init, MPI_Ssend_init, MPI_Bsend_init, MPI_Rsend_init};
    MPI_Datatype gapped;
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &gapped);
    MPI_Type_commit(&gapped);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int s = 0; s < SIZE_COUNT; s++)
        for (int way = 0; way < 12; way++) {
            int bytes = SIZES[s], mode = way % 4, stride = 1 + (s + way) % 2;
            MPI_Request receive, send = MPI_REQUEST_NULL;
            MPI_Status status;
            MPI_Irecv(in, LARGEST, stride == 2 ? gapped : MPI_BYTE, way % 3 ? left : MPI_ANY_SOURCE,
                      way % 5 ? way : MPI_ANY_TAG, MPI_COMM_WORLD, &receive);
            MPI_Barrier(MPI_COMM_WORLD);
            if (way < 4)
                sends[mode](out, bytes, MPI_BYTE, right, way, MPI_COMM_WORLD);
            else
                (way < 8 ? starts : inits)[mode](out, bytes, MPI_BYTE, right, way, MPI_COMM_WORLD,
                                                 &send);
            if (way >= 8)
                MPI_Start(&send);
            MPI_Wait(&send, MPI_STATUS_IGNORE);
            MPI_Wait(&receive, &status);
            check_arrival(&status, way, bytes, stride);
            CHECK(receive == MPI_REQUEST_NULL && (send == MPI_REQUEST_NULL) == (way < 8));
            if (way >= 8)
                MPI_Request_free(&send);
        }
    MPI_Type_free(&gapped);
}

static void exchanges_cannot_deadlock(void) {
    for (int s = 0; s < SIZE_COUNT; s++)
        for (int way = 0; way < 4; way++) {
            int bytes = SIZES[s];
            MPI_Request request;
            MPI_Status status;
            if (way >= 2)
                memcpy(in, out, (size_t)bytes);
            if (way == 0)
                MPI_Sendrecv_c(out, bytes, MPI_BYTE, right, 5, in, LARGEST, MPI_BYTE, left, 5,
                               MPI_COMM_WORLD, &status);
            if (way == 1)
                MPI_Isendrecv(out, bytes, MPI_BYTE, right, 5, in, LARGEST, MPI_BYTE, left, 5,
                              MPI_COMM_WORLD, &request);
            if (way == 2)
                MPI_Sendrecv_replace(in, bytes, MPI_BYTE, right, 5, left, 5, MPI_COMM_WORLD,
                                     &status);
            if (way == 3)
                MPI_Isendrecv_replace(in, bytes, MPI_BYTE, right, 5, left, 5, MPI_COMM_WORLD,
                                      &request);
            if (way % 2)
                MPI_Wait(&request, &status);
            check_arrival(&status, 5, bytes, 1);
        }
}

static void a_matched_message_is_hidden_from_others(void) {
    for (int s = 0; s < SIZE_COUNT; s++) {
        int bytes = SIZES[s], found = 0, count;
        MPI_Request send, receive;
        MPI_Message message;
        MPI_Status status;
        MPI_Isend(out, bytes, MPI_BYTE, right, s, MPI_COMM_WORLD, &send);
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_BYTE, &count);
        CHECK(count == bytes && status.MPI_TAG == s);
        if (s % 2)
            MPI_Mprobe(left, s, MPI_COMM_WORLD, &message, &status);
        else
            MPI_Improbe(left, s, MPI_COMM_WORLD, &found, &message, &status);
        CHECK(s % 2 || found);
        MPI_Iprobe(left, s, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        CHECK(!found);
        if (s % 3)
            MPI_Mrecv(in, bytes, MPI_BYTE, &message, &status);
        else
            MPI_Imrecv(in, bytes, MPI_BYTE, &message, &receive), MPI_Wait(&receive, &status);
        CHECK(message == MPI_MESSAGE_NULL);
        check_arrival(&status, s, bytes, 1);
        MPI_Wait(&send, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void a_synchronous_send_waits_for_its_receive(void) {
    MPI_Request send;
    int done;
    MPI_Issend(out, 1, MPI_BYTE, right, 0, MPI_COMM_WORLD, &send);
    MPI_Probe(left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Test(&send, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Status status;
    MPI_Recv(in, 1, MPI_BYTE, left, 0, MPI_COMM_WORLD, &status);
    check_arrival(&status, 0, 1, 1);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
}

static void the_null_process_answers_at_once(void) {
    MPI_Status statuses[5] = {0};
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Bsend(out, 9, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Irecv(in, 9, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Recv_init(in, 9, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Start(&requests[1]);
    MPI_Waitall(2, requests, statuses);
    MPI_Request_free(&requests[1]);
    MPI_Sendrecv_replace(in, 9, MPI_BYTE, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, MPI_COMM_WORLD,
                         &statuses[2]);
    MPI_Mprobe(MPI_PROC_NULL, 0, MPI_COMM_WORLD, &message, &statuses[3]);
    CHECK(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(in, 9, MPI_BYTE, &message, &statuses[4]);
    for (int i = 0; i < 5; i++) {
        int count;
        MPI_Get_count(&statuses[i], MPI_INT, &count);
        CHECK(statuses[i].MPI_SOURCE == MPI_PROC_NULL && statuses[i].MPI_TAG == MPI_ANY_TAG &&
              count == 0);
    }
}

static void an_empty_message_needs_no_datatype(void) {
    MPI_Status status;
    MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, right, 8, NULL, 0, MPI_DATATYPE_NULL, left, 8,
                 MPI_COMM_WORLD, &status);
    check_arrival(&status, 8, 0, 1);
}

static void truncation_stores_what_fits(void) {
    for (int s = 1; s < SIZE_COUNT; s++) {
        MPI_Status status;
        int code = MPI_Sendrecv(out, SIZES[s], MPI_BYTE, right, 3, in, SIZES[s] / 2, MPI_BYTE, left,
                                3, MPI_COMM_WORLD, &status);
        CHECK_ERROR(code, MPI_ERR_TRUNCATE);
        check_arrival(&status, 3, SIZES[s] / 2, 1);
    }
}

static void a_message_must_not_end_inside_an_element(void) {
    MPI_Datatype gapped;
    int room[3];
    MPI_Type_vector(2, 1, 2, MPI_INT, &gapped);
    MPI_Type_commit(&gapped);
    for (int bytes = 0; bytes <= 8; bytes++)
        CHECK_ERROR(MPI_Sendrecv(out, bytes, MPI_PACKED, right, 0, room, 1, gapped, left, 0,
                                 MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                    bytes % 4 ? MPI_ERR_TYPE : MPI_SUCCESS);
    MPI_Type_free(&gapped);
}

static void bad_arguments_send_nothing(void) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Message message = MPI_MESSAGE_NULL;
    int found;
    CHECK_ERROR(MPI_Send(out, 1, MPI_BYTE, size, 0, world), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Send(out, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, world), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Send(out, 1, MPI_BYTE, right, MPI_ANY_TAG, world), MPI_ERR_TAG);
    CHECK_ERROR(MPI_Send(out, -1, MPI_BYTE, right, 0, world), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Send(NULL, 1, MPI_BYTE, right, 0, world), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Send(out, 1, MPI_DATATYPE_NULL, right, 0, world), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Isend(out, 1, MPI_BYTE, right, 0, world, NULL), MPI_ERR_ARG);
    CHECK_ERROR(
        MPI_Sendrecv(out, 1, MPI_BYTE, right, 0, in, 1, MPI_BYTE, -77, 0, world, MPI_STATUS_IGNORE),
        MPI_ERR_RANK);
    CHECK_ERROR(MPI_Mrecv(in, 1, MPI_BYTE, &message, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    MPI_Barrier(world);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &found, MPI_STATUS_IGNORE);
    CHECK(!found);
}

static void statuses_hold_large_counts(void) {
    MPI_Status status = {0};
    MPI_Count large;
    int value;
    MPI_Status_set_cancelled(&status, 1);
    MPI_Status_set_elements_c(&status, MPI_SHORT, 5000000001);
    MPI_Get_count_c(&status, MPI_SHORT, &large);
    CHECK(large == 5000000001);
    MPI_Get_count(&status, MPI_SHORT, &value);
    CHECK(value == MPI_UNDEFINED);
    MPI_Get_count_c(&status, MPI_INT, &large);
    CHECK(large == MPI_UNDEFINED);
    MPI_Test_cancelled(&status, &value);
    CHECK(value);
    MPI_Status_set_source(&status, 1), MPI_Status_set_tag(&status, 2),
        MPI_Status_set_error(&status, 3);
    CHECK(status.MPI_SOURCE == 1 && status.MPI_TAG == 2 && status.MPI_ERROR == 3);
    int source, tag, error;
    MPI_Status_get_source(&status, &source), MPI_Status_get_tag(&status, &tag),
        MPI_Status_get_error(&status, &error);
    CHECK(source == 1 && tag == 2 && error == 3);
}

int main(void) {
    MPI_Init(NULL, NULL);
    rank = world_rank(), size = world_size();
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    for (int i = 0; i < LARGEST; i++)
        out[i] = byte_of(rank, i);
    every_mode_delivers();
    exchanges_cannot_deadlock();
    a_matched_message_is_hidden_from_others();
    a_synchronous_send_waits_for_its_receive();
    the_null_process_answers_at_once();
    an_empty_message_needs_no_datatype();
    statuses_hold_large_counts();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    truncation_stores_what_fits();
    a_message_must_not_end_inside_an_element();
    bad_arguments_send_nothing();
    return MPI_Finalize();
}
