// Uses every chapter of the standard, and frees all that it makes.
#include "check.h"
#include <pthread.h>

#define WORLD MPI_COMM_WORLD
#define NONE MPI_INFO_NULL
#define IGNORE MPI_STATUS_IGNORE

enum { LONG = 100000 };
static int rank, size, left, right, *out, *in;

static void point_to_point(void) {
    MPI_Request requests[2];
    for (int count = 1; count <= LONG; count *= 10) {
        MPI_Irecv(in, count, MPI_INT, MPI_ANY_SOURCE, count, WORLD, &requests[0]);
        MPI_Issend(out, count, MPI_INT, right, count, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Sendrecv_replace(in, count, MPI_INT, left, 0, right, 0, WORLD, IGNORE);
        CHECK_EQ(in[count - 1], out[count - 1]);
    }
    MPI_Message message;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(out, LONG, MPI_INT, right, 0, WORLD);
    MPI_Mprobe(left, 0, WORLD, &message, IGNORE);
    MPI_Mrecv(in, LONG, MPI_INT, &message, IGNORE);
    MPI_Buffer_detach(&(void *){NULL}, &(int){0});
    MPI_Irecv(in, 1, MPI_INT, left, 99, WORLD, requests);
    MPI_Cancel(requests);
    MPI_Wait(requests, IGNORE);

    MPI_Precv_init(in, 4, 10, MPI_INT, left, 0, WORLD, NONE, &requests[0]);
    MPI_Psend_init(out, 4, 10, MPI_INT, right, 0, WORLD, NONE, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Pready_range(0, 3, requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_EQ(in[39], 39 + left);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void datatypes(void) {
    MPI_Datatype column, pair;
    MPI_Type_vector(LONG / 4, 1, 2, MPI_INT, &column);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){MPI_INT, column},
                           &pair);
    MPI_Type_free(&column);
    MPI_Type_commit(&pair);
    MPI_Sendrecv(out, 1, pair, right, 0, in, 1, pair, left, 0, WORLD, IGNORE);
    CHECK_EQ(in[3], 3 + left);
    MPI_Pack(out, 1, pair, in, LONG * 4, &(int){0}, WORLD);
    MPI_Pack_external("external32", out, 1, pair, in, LONG * 4, &(MPI_Aint){0});
    MPI_Type_free(&pair);
}

static void add(void *first, void *second, int *count, MPI_Datatype *type) {
    CHECK(*type == MPI_INT);
    for (int i = 0; i < *count; i++)
        ((int *)second)[i] += ((int *)first)[i];
}

// Long calls give the communicator its shared memory, so the second round of short ones uses it.
static void collectives(void) {
    MPI_Op op;
    MPI_Request request;
    MPI_Op_create(add, 0, &op);
    for (int round = 0; round < 4; round++) {
        int count = round % 2 ? LONG / size : 2;
        MPI_Barrier(WORLD);
        MPI_Allreduce(out, in, count, MPI_INT, round < 2 ? op : MPI_SUM, WORLD);
        CHECK_EQ(in[0], size * (size - 1) / 2);
        MPI_Bcast(in, count, MPI_INT, 0, WORLD);
        MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, WORLD);
        MPI_Scan(out, in, count, MPI_INT, MPI_MAX, WORLD);
        MPI_Iallgather(out, count, MPI_INT, in, count, MPI_INT, WORLD, &request);
        MPI_Wait(&request, IGNORE);
        CHECK_EQ(in[count * right], right);
    }
    MPI_Reduce_init(out, in, 8, MPI_INT, op, 0, WORLD, NONE, &request);
    MPI_Start(&request);
    MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
    MPI_Op_free(&op);
}

static void communicators(void) {
    MPI_Comm half, inter, ring, copy;
    MPI_Group group;
    MPI_Request request;
    int key;
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &inter);
    MPI_Comm_remote_group(inter, &group);
    MPI_Cart_create(WORLD, 1, &size, &(int){1}, 0, &ring);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(ring, key, out);
    MPI_Comm_idup(ring, &copy, &request);
    MPI_Wait(&request, IGNORE);
    MPI_Comm_set_name(copy, "copy");
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, in, 1, MPI_INT, copy);
    CHECK_EQ(in[0], left);
    MPI_Comm_free_keyval(&key);
    MPI_Group_free(&group);
    MPI_Comm *all[] = {&half, &inter, &ring, &copy};
    for (int i = 0; i < 4; i++)
        MPI_Comm_free(all[i]);
}

static void one_sided(void) {
    for (int allocated = 0; allocated < 2; allocated++) {
        MPI_Win win;
        int *memory, got;
        if (allocated) {
            MPI_Win_allocate(64, 4, NONE, WORLD, &memory, &win);
        } else {
            MPI_Alloc_mem(64, NONE, &memory);
            MPI_Win_create(memory, 64, 4, NONE, WORLD, &win);
        }
        memory[0] = -1;
        MPI_Win_fence(0, win);
        MPI_Put(&rank, 1, MPI_INT, right, 0, 1, MPI_INT, win);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win);
        MPI_Fetch_and_op(&size, &got, MPI_INT, right, 0, MPI_SUM, win);
        MPI_Win_unlock(right, win);
        CHECK_EQ(got, rank);
        MPI_Win_free(&win);
        if (!allocated)
            MPI_Free_mem(memory);
    }
}

static void files(void) {
    MPI_File file;
    MPI_Request request;
    MPI_Datatype mine;
    MPI_Type_create_resized(MPI_INT, 0, 4 * size, &mine);
    MPI_Type_commit(&mine);
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, NONE,
                  &file);
    MPI_File_write_ordered(file, out, 1, MPI_INT, IGNORE);
    MPI_File_set_view(file, 4 * rank, MPI_INT, mine, "external32", NONE);
    MPI_File_write_all(file, out, 100, MPI_INT, IGNORE);
    MPI_File_iread_at(file, 99, in, 1, MPI_INT, &request);
    MPI_Wait(&request, IGNORE);
    CHECK_EQ(in[0], out[99]);
    MPI_File_close(&file);
    MPI_Type_free(&mine);
}

static int fill_status(void *unused, MPI_Status *status) {
    (void)unused;
    return MPI_Status_set_cancelled(status, 0);
}

static int release(void *unused) { return unused != NULL; }
static int cancel(void *unused, int complete) { return unused != NULL && complete; }

static void *complete(void *request) {
    MPI_Grequest_complete(*(MPI_Request *)request);
    return NULL;
}

static void external_interfaces(void) {
    MPI_Request request;
    pthread_t thread;
    MPI_Grequest_start(fill_status, release, cancel, NULL, &request);
    MPI_Request copy = request;
    pthread_create(&thread, NULL, complete, &copy);
    MPI_Wait(&request, IGNORE);
    pthread_join(thread, NULL);
}

static void environment(void) {
    MPI_Info info;
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    int class, code;
    MPI_Info_create(&info);
    MPI_Info_set(info, "key", "value");
    MPI_Session_init(info, MPI_ERRORS_RETURN, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "chapters", info, MPI_ERRORS_RETURN, &comm);
    CHECK_ERROR(MPI_Send(out, 1, MPI_INT, size, 0, comm), MPI_ERR_RANK);
    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_string(code, "a fault");
    CHECK(MPI_Comm_f2c(MPI_Comm_c2f(comm)) == comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
    MPI_Info_free(&info);
}

static void tools(void) {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    unsigned long long value;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle_alloc(session, 0, NULL, &handle, &(int){0});
    CHECK_EQ(MPI_T_pvar_read(session, handle, &value), MPI_SUCCESS);
    MPI_T_pvar_session_free(&session);
    MPI_T_finalize();
}

// The arguments are the command that runs a child.
int main(int argc, char **argv) {
    MPI_Comm other;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0});
    MPI_Comm_get_parent(&other);
    if (other == MPI_COMM_NULL) {
        rank = world_rank(), size = world_size();
        left = (rank + size - 1) % size, right = (rank + 1) % size;
        out = malloc(LONG * sizeof *out), in = malloc(LONG * sizeof *in);
        for (int i = 0; i < LONG; i++)
            out[i] = i + rank;
        point_to_point(), datatypes(), collectives(), communicators(), one_sided(), files();
        external_interfaces(), environment(), tools();
        free(out), free(in);
        MPI_Comm_spawn(argv[1], argv + 2, 1, NONE, 0, WORLD, &other, MPI_ERRCODES_IGNORE);
    }
    MPI_Barrier(other);
    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
