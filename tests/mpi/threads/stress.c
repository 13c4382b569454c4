// mpi: ranks=1,2,3 seconds=120
// Threads on every rank make seeded random calls at once, and check every byte.
//
// Usage: stress [EPOCHS [SEED]]. All threads of all ranks follow one script, which says who talks
// to whom at each step. Each picks for itself how it sends, receives and waits.
#include "check.h"
#include <pthread.h>
#include <sched.h>
#include <stdint.h>

enum { THREADS = 3, STEPS = 100, BURST = 6, LONGEST = 1 << 19 };

typedef struct {
    int thread;
    // Only this thread uses it, so it can run collectives.
    MPI_Comm own;
    // The script is the same everywhere; the whim is this thread's.
    uint64_t script, whim;
    unsigned char *out, *in;
} worker;

static int rank, size;
static MPI_Datatype every_other_byte;

static uint64_t mix(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

static uint64_t draw(uint64_t *state) { return mix(*state += 0x9e3779b97f4a7c15u); }
static int below(uint64_t *state, int limit) { return (int)(draw(state) % (uint64_t)limit); }

// Mostly short, now and then up to `limit`.
static int length(uint64_t *state, int limit) {
    int bits = below(state, below(state, 4) ? 12 : 20);
    return below(state, 1 << bits) % limit;
}

// Names the contents that one thread of one rank sends.
static uint64_t key_of(uint64_t step, int sender, int thread) {
    return mix(step + (uint64_t)(sender * THREADS + thread));
}
static unsigned char byte_of(uint64_t key, int i) {
    return (unsigned char)((key >> i % 8 * 8) + (uint64_t)(i / 8 + i / 2039));
}

static void fill(unsigned char *bytes, int count, int stride, uint64_t key) {
    for (int i = 0; i < count; i++)
        bytes[i * stride] = byte_of(key, i);
}

// Also checks that the gaps and the next byte are still zero, and leaves zeros.
static void verify(unsigned char *bytes, int count, int stride, uint64_t key) {
    for (int i = 0; i < count; i++)
        CHECK(bytes[i * stride] == byte_of(key, i) && (stride == 1 || !bytes[2 * i + 1]));
    CHECK(!bytes[count * stride]);
    memset(bytes, 0, (size_t)count * stride);
}

static MPI_Datatype type_of(int stride) { return stride == 2 ? every_other_byte : MPI_BYTE; }
static unsigned char *slot(unsigned char *bytes, int index) {
    return bytes + (size_t)index * 2 * LONGEST;
}

static void complete(worker *me, int count, MPI_Request *requests) {
    int way = below(&me->whim, 6), indices[2 * BURST], done = 0;
    if (way == 0)
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    while (way == 1 && done != MPI_UNDEFINED)
        MPI_Waitany(count, requests, &done, MPI_STATUS_IGNORE);
    while (way == 2 && done != MPI_UNDEFINED)
        MPI_Waitsome(count, requests, &done, indices, MPI_STATUSES_IGNORE);
    while (way == 3 && !done)
        MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE), sched_yield();
    while (way == 4 && done != MPI_UNDEFINED)
        MPI_Testsome(count, requests, &done, indices, MPI_STATUSES_IGNORE), sched_yield();
    while (way == 5 && count > 0)
        MPI_Wait(&requests[--count], MPI_STATUS_IGNORE);
}

static void release(int count, MPI_Request *requests) {
    for (int i = 0; i < count; i++)
        if (requests[i] != MPI_REQUEST_NULL)
            MPI_Request_free(&requests[i]);
}

static MPI_Request start_send(worker *me, unsigned char *bytes, int count, uint64_t key, int to,
                              int tag, MPI_Comm comm) {
    typedef int starter(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
    starter *ways[] = {MPI_Isend, MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Send_init, MPI_Ssend_init};
    int way = below(&me->whim, 6), stride = 1 + !below(&me->whim, 4);
    MPI_Request request;
    fill(bytes, count, stride, key);
    ways[way](bytes, count, type_of(stride), to, tag, comm, &request);
    if (way >= 4)
        MPI_Start(&request);
    return request;
}

static MPI_Request start_receive(worker *me, unsigned char *bytes, int count, int stride, int from,
                                 int tag, MPI_Comm comm) {
    int way = below(&me->whim, 6), found = 0, arrived;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Message message;
    MPI_Status status;
    if (!below(&me->whim, 3))
        from = MPI_ANY_SOURCE;
    if (way == 0)
        MPI_Irecv(bytes, LONGEST, type_of(stride), from, tag, comm, &request);
    if (way == 1)
        MPI_Recv_init(bytes, count, type_of(stride), from, tag, comm, &request),
            MPI_Start(&request);
    if (way <= 1)
        return request;
    if (way == 2)
        MPI_Probe(from, tag, comm, &status);
    if (way <= 3)
        MPI_Recv(bytes, LONGEST, type_of(stride), from, tag, comm, &status);
    if (way == 4)
        MPI_Mprobe(from, tag, comm, &message, &status);
    while (way == 5 && !found)
        MPI_Improbe(from, tag, comm, &found, &message, &status), sched_yield();
    if (way >= 4)
        MPI_Imrecv(bytes, count, type_of(stride), &message, &request);
    MPI_Get_count(&status, MPI_BYTE, &arrived);
    CHECK(arrived == count && status.MPI_TAG == tag);
    return request;
}

// Messages under one tag, which must keep their order. On the world they go to another thread.
static void burst(worker *me, uint64_t step, int tag, int to, int from) {
    int messages = 1 + below(&me->script, BURST), is_shared = below(&me->script, 2);
    int shift = is_shared * below(&me->script, THREADS), counts[BURST], strides[BURST];
    MPI_Comm comm = is_shared ? MPI_COMM_WORLD : me->own;
    MPI_Request requests[2 * BURST];
    for (int i = 0; i < messages; i++) {
        counts[i] = length(&me->script, LONGEST), strides[i] = 1 + !below(&me->whim, 4);
        requests[i] =
            start_send(me, slot(me->out, i), counts[i], key_of(step, rank, me->thread) + i, to,
                       tag + (me->thread + shift) % THREADS, comm);
    }
    for (int i = 0; i < messages; i++)
        requests[messages + i] =
            start_receive(me, slot(me->in, i), counts[i], strides[i], from, tag + me->thread, comm);
    complete(me, 2 * messages, requests);
    release(2 * messages, requests);
    for (int i = 0; i < messages; i++)
        verify(slot(me->in, i), counts[i], strides[i],
               key_of(step, from, (me->thread + THREADS - shift) % THREADS) + i);
}

static void exchange(worker *me, uint64_t step, int tag, int to, int from) {
    int count = length(&me->script, LONGEST), way = below(&me->whim, 3);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm comm = MPI_COMM_WORLD;
    tag += me->thread;
    fill(way ? me->in : me->out, count, 1, key_of(step, rank, me->thread));
    if (way == 0)
        MPI_Sendrecv(me->out, count, MPI_BYTE, to, tag, me->in, count, MPI_BYTE, from, tag, comm,
                     MPI_STATUS_IGNORE);
    if (way == 1)
        MPI_Sendrecv_replace(me->in, count, MPI_BYTE, to, tag, from, tag, comm, MPI_STATUS_IGNORE);
    if (way == 2)
        MPI_Isendrecv_replace(me->in, count, MPI_BYTE, to, tag, from, tag, comm, &request);
    complete(me, 1, &request);
    verify(me->in, count, 1, key_of(step, from, me->thread));
}

static void partitioned(worker *me, uint64_t step, int tag, int to, int from) {
    int unit = length(&me->script, LONGEST / 12);
    MPI_Request requests[2];
    MPI_Psend_init(me->out, 4, 3 * unit, MPI_BYTE, to, tag + me->thread, MPI_COMM_WORLD,
                   MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(me->in, 3, 4 * unit, MPI_BYTE, from, tag + me->thread, MPI_COMM_WORLD,
                   MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    fill(me->out, 12 * unit, 1, key_of(step, rank, me->thread));
    for (int i = 0, first = below(&me->whim, 4); i < 4; i++)
        MPI_Pready((first + i) % 4, requests[0]);
    complete(me, 2, requests);
    release(2, requests);
    verify(me->in, 12 * unit, 1, key_of(step, from, me->thread));
}

static void collective(worker *me, uint64_t step) {
    int which = below(&me->script, 4), blocks = below(&me->script, 2),
        root = below(&me->script, size);
    int count = length(&me->script, LONGEST / size);
    uint64_t mine = key_of(step, rank, me->thread);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm comm = me->own;
#define CALL(blocking, starting, ...)                                                              \
    (blocks ? blocking(__VA_ARGS__) : starting(__VA_ARGS__, &request), complete(me, 1, &request))
    if (which == 0) {
        if (rank == root)
            fill(me->in, count, 1, mine);
        CALL(MPI_Bcast, MPI_Ibcast, me->in, count, MPI_BYTE, root, comm);
        verify(me->in, count, 1, key_of(step, root, me->thread));
    } else if (which == 1) {
        fill(me->out, count, 1, mine);
        CALL(MPI_Allreduce, MPI_Iallreduce, me->out, me->in, count, MPI_UNSIGNED_CHAR, MPI_SUM,
             comm);
        for (int peer = 1; peer < size; peer++) {
            uint64_t theirs = key_of(step, peer, me->thread);
            for (int i = 0; i < count; i++)
                me->in[i] -= byte_of(theirs, i);
        }
        verify(me->in, count, 1, key_of(step, 0, me->thread));
    } else if (which == 2) {
        for (int peer = 0; peer < size; peer++)
            fill(me->out + peer * count, count, 1, mine + peer);
        CALL(MPI_Alltoall, MPI_Ialltoall, me->out, count, MPI_BYTE, me->in, count, MPI_BYTE, comm);
        for (int peer = size - 1; peer >= 0; peer--)
            verify(me->in + peer * count, count, 1, key_of(step, peer, me->thread) + rank);
    } else {
        CALL(MPI_Barrier, MPI_Ibarrier, comm);
    }
}

static void renew_communicator(worker *me) {
    int way = below(&me->script, 3);
    MPI_Comm old = me->own;
    MPI_Request request = MPI_REQUEST_NULL;
    if (way == 0)
        MPI_Comm_dup(old, &me->own);
    if (way == 1)
        MPI_Comm_split(old, 0, rank, &me->own);
    if (way == 2)
        MPI_Comm_idup(old, &me->own, &request);
    complete(me, 1, &request);
    MPI_Comm_free(&old);
}

static void *work(void *argument) {
    worker *me = argument;
    for (int i = 0; i < STEPS; i++) {
        uint64_t step = draw(&me->script);
        int what = below(&me->script, 16), distance = below(&me->script, size), tag = i * THREADS,
            cancelled;
        int to = (rank + distance) % size, from = (rank + size - distance) % size;
        MPI_Request unmatched;
        MPI_Status status;
        int lurks = !below(&me->whim, 8);
        if (lurks)
            MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, STEPS * THREADS, MPI_COMM_WORLD,
                      &unmatched);
        if (what < 7)
            burst(me, step, tag, to, from);
        else if (what < 9)
            exchange(me, step, tag, to, from);
        else if (what < 10)
            partitioned(me, step, tag, to, from);
        else if (what < 15)
            collective(me, step);
        else
            renew_communicator(me);
        if (!lurks)
            continue;
        MPI_Cancel(&unmatched), MPI_Wait(&unmatched, &status),
            MPI_Test_cancelled(&status, &cancelled);
        CHECK(cancelled);
    }
    return NULL;
}

int main(int argc, char **argv) {
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
    rank = world_rank(), size = world_size();
    long epochs = argc > 1 ? strtol(argv[1], NULL, 10) : 5;
    uint64_t seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    worker workers[THREADS];
    pthread_t threads[THREADS];
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &every_other_byte);
    MPI_Type_commit(&every_other_byte);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int t = 0; t < THREADS; t++) {
        workers[t] = (worker){.thread = t,
                              .script = mix(seed),
                              .whim = key_of(seed, rank, t),
                              .out = calloc(BURST, 2 * LONGEST),
                              .in = calloc(BURST, 2 * LONGEST)};
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[t].own);
    }
    for (long epoch = 0; epoch < epochs; epoch++) {
        for (int t = 0; t < THREADS; t++)
            CHECK(pthread_create(&threads[t], NULL, work, &workers[t]) == 0);
        for (int t = 0; t < THREADS; t++)
            pthread_join(threads[t], NULL);
        // The next epoch uses the same tags.
        MPI_Barrier(MPI_COMM_WORLD);
    }
    for (int t = 0; t < THREADS; t++)
        MPI_Comm_free(&workers[t].own), free(workers[t].out), free(workers[t].in);
    MPI_Type_free(&every_other_byte);
    return MPI_Finalize();
}
