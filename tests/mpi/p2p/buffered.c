// mpi: ranks=2,3
// Buffered sends through the buffers of the process, a communicator and a session.
#include "check.h"

// Too long for any transport to take before it is received.
enum { LONG = 3 << 20, ROOM = 2 * (LONG + MPI_BSEND_OVERHEAD) };

static int rank, size;
static char message[LONG], room[ROOM + 1];

static int send_filled(char fill, MPI_Comm comm) {
    memset(message, fill, LONG);
    return MPI_Bsend(message, LONG, MPI_CHAR, (rank + 1) % size, 0, comm);
}

static void receive_filled(char fill, MPI_Comm comm) {
    MPI_Recv(message, LONG, MPI_CHAR, (rank + size - 1) % size, 0, comm, MPI_STATUS_IGNORE);
    CHECK(message[0] == fill && !memcmp(message, message + 1, LONG - 1));
}

static void a_full_buffer_refuses_and_loses_nothing(void) {
    MPI_Request flush;
    void *address;
    int bytes, done;
    CHECK_ERROR(MPI_Bsend(message, 1, MPI_CHAR, rank, 0, MPI_COMM_WORLD), MPI_ERR_BUFFER);
    CHECK(MPI_Buffer_attach(room + 1, ROOM) == MPI_SUCCESS);
    CHECK_ERROR(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0), MPI_ERR_BUFFER);
    CHECK(send_filled('a', MPI_COMM_WORLD) == MPI_SUCCESS &&
          send_filled('b', MPI_COMM_WORLD) == MPI_SUCCESS);
    CHECK_ERROR(send_filled('c', MPI_COMM_WORLD), MPI_ERR_BUFFER);
    MPI_Buffer_iflush(&flush);
    MPI_Test(&flush, &done, MPI_STATUS_IGNORE);
    CHECK(!done);
    MPI_Barrier(MPI_COMM_WORLD);
    receive_filled('a', MPI_COMM_WORLD), receive_filled('b', MPI_COMM_WORLD);
    MPI_Wait(&flush, MPI_STATUS_IGNORE);
    CHECK(send_filled('d', MPI_COMM_WORLD) == MPI_SUCCESS);
    receive_filled('d', MPI_COMM_WORLD);
    MPI_Buffer_detach(&address, &bytes);
    CHECK(address == room + 1 && bytes == ROOM);
}

static void a_short_message_must_fit_too(void) {
    void *address;
    int bytes;
    MPI_Buffer_attach(room, 4);
    CHECK_ERROR(MPI_Bsend(message, 8, MPI_CHAR, (rank + 1) % size, 0, MPI_COMM_WORLD),
                MPI_ERR_BUFFER);
    MPI_Buffer_detach(&address, &bytes);
}

static void a_long_message_to_oneself_stays_in_the_buffer(void) {
    void *address;
    int bytes = 50000;
    MPI_Buffer_attach(room, bytes + MPI_BSEND_OVERHEAD);
    CHECK_ERROR(MPI_Bsend(message, bytes, MPI_CHAR, 0, 0, MPI_COMM_SELF), MPI_SUCCESS);
    CHECK_ERROR(MPI_Bsend(message, bytes, MPI_CHAR, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
    MPI_Recv(message, bytes, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&address, &bytes);
}

static void the_nearest_buffer_is_used(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Count bytes;
    void *address;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "buffered", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm);
    MPI_Group_free(&group);

    MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
    CHECK(send_filled('s', comm) == MPI_SUCCESS);
    CHECK_ERROR(send_filled('w', MPI_COMM_WORLD), MPI_ERR_BUFFER);
    MPI_Comm_attach_buffer_c(comm, room, LONG / 2);
    CHECK_ERROR(send_filled('c', comm), MPI_ERR_BUFFER);
    MPI_Comm_flush_buffer(comm);
    MPI_Comm_detach_buffer_c(comm, &address, &bytes);
    CHECK(address == room && bytes == LONG / 2);
    receive_filled('s', comm);
    MPI_Session_flush_buffer(session);
    MPI_Session_detach_buffer_c(session, &address, &bytes);
    CHECK(address == MPI_BUFFER_AUTOMATIC);

    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

static void freeing_a_communicator_detaches_its_buffer(void *buffer) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_attach_buffer(comm, buffer, ROOM);
    memset(message, 'f', LONG);
    for (int peer = 1; peer < size && rank == 0; peer++)
        MPI_Bsend(message, LONG / size, MPI_CHAR, peer, 0, comm);
    if (rank > 0) {
        memset(message, 0, LONG);
        MPI_Recv(message, LONG, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&comm);
    memset(room, 0, ROOM);
    CHECK(message[0] == 'f' && !memcmp(message, message + 1, LONG / size - 1));
}

int main(void) {
    MPI_Init(NULL, NULL);
    rank = world_rank(), size = world_size();
    freeing_a_communicator_detaches_its_buffer(room);
    freeing_a_communicator_detaches_its_buffer(MPI_BUFFER_AUTOMATIC);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    a_full_buffer_refuses_and_loses_nothing();
    a_short_message_must_fit_too();
    a_long_message_to_oneself_stays_in_the_buffer();
    the_nearest_buffer_is_used();
    return MPI_Finalize();
}
