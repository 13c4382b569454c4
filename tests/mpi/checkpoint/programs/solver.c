// An iteration that always has messages in flight, and whose every bit depends on all of them.
//
//   solver STEPS    runs that many steps
//   solver          runs until the file "finish" exists
//
// It writes to "field", "turns" and "trace.RANK" as it goes, and prints its steps and a digest.
// While the file "compute" exists, the last rank makes no MPI call, and says so with "computing".
#include "check.h"
#include <stdint.h>
#include <unistd.h>

enum { CELLS = 1 << 16, HALO, EARLY, BUFFERED };

static double cells[CELLS], halo[2][CELLS], sent[CELLS];
static uint64_t digest;

static void absorb(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    digest = (digest ^ bits) * 0x100000001b3 + (digest >> 29);
}

static int exists(const char *name) { return access(name, F_OK) == 0; }

// Sizes for every protocol.
static int width(int step) { return CELLS >> (step * 7 % 17); }

int main(int count, char **words) {
    MPI_Init(NULL, NULL);
    int rank = world_rank(), size = world_size(), last = count > 1 ? atoi(words[1]) : -1;
    int left = (rank + size - 1) % size, right = (rank + 1) % size;
    for (int cell = 0; cell < CELLS; cell++)
        cells[cell] = 1.0 / (1 + rank + cell % 97);

    MPI_Comm ring, host;
    MPI_Comm_dup(MPI_COMM_WORLD, &ring);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    static char arena[1 << 20];
    MPI_Buffer_attach(arena, sizeof arena);
    double *exposed, *shared;
    MPI_Win window, board;
    MPI_Win_allocate(2 * sizeof(double), sizeof(double), MPI_INFO_NULL, ring, &exposed, &window);
    MPI_Win_allocate_shared(sizeof(double), sizeof(double), MPI_INFO_NULL, host, &shared, &board);
    exposed[0] = exposed[1] = *shared = 0;
    MPI_Barrier(ring);
    MPI_File field, turns;
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
    CHECK_EQ(MPI_File_open(ring, "field", mode, MPI_INFO_NULL, &field), MPI_SUCCESS);
    CHECK_EQ(MPI_File_open(ring, "turns", mode, MPI_INFO_NULL, &turns), MPI_SUCCESS);
    char name[32];
    snprintf(name, sizeof name, "trace.%d", rank);
    FILE *trace = fopen(name, "w");
    CHECK(trace);

    // Each of these is begun in one step and ended in the next.
    MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    double part = 0, sum = 0, time = MPI_Wtime();
    int step = 0;
    for (;; step++) {
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        double early = 0, *arrived = halo[step % 2];
        if (step > 0) {
            MPI_Recv(&early, 1, MPI_DOUBLE, right, EARLY, ring, MPI_STATUS_IGNORE);
            MPI_Recv(sent, 20000, MPI_DOUBLE, MPI_ANY_SOURCE, BUFFERED + step % 2, ring,
                     MPI_STATUS_IGNORE);
        }
        int over = step == last || (last < 0 && exists("finish"));
        MPI_Bcast(&over, 1, MPI_INT, 0, MPI_COMM_WORLD);
        if (over)
            break;
        part = early + sent[step % 20000] + sum / size;
        memcpy(sent, cells, sizeof sent);
        MPI_Irecv(halo[!(step % 2)], width(step), MPI_DOUBLE, left, HALO, ring, &requests[0]);
        MPI_Isend(sent, width(step), MPI_DOUBLE, right, HALO, ring, &requests[1]);
        MPI_Send(&cells[step % CELLS], 1, MPI_DOUBLE, left, EARLY, ring);
        MPI_Bsend(cells, 20000, MPI_DOUBLE, right, BUFFERED + !(step % 2), ring);
        part /= 3;
        MPI_Iallreduce(&part, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &requests[2]);

        if (rank == size - 1 && exists("compute")) {
            fclose(fopen("computing", "w"));
            while (exists("compute")) {
            }
        }
        for (int cell = 0; cell < CELLS; cell++) {
            double mean = (cells[cell] + arrived[cell] + part) / 3;
            absorb(cells[cell] = 3.9 * mean * (1 - mean));
        }

        MPI_Win_fence(0, window);
        MPI_Put(&cells[1], 1, MPI_DOUBLE, right, 0, 1, MPI_DOUBLE, window);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        double before;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, left, 0, window);
        MPI_Fetch_and_op(&cells[2], &before, MPI_DOUBLE, left, 1, MPI_SUM, window);
        MPI_Win_unlock(left, window);
        absorb(*shared += exposed[0] + before);

        MPI_Offset place = ((MPI_Offset)step * size + rank) * sizeof digest;
        CHECK_EQ(MPI_File_write_at(field, place, &digest, 1, MPI_UINT64_T, MPI_STATUS_IGNORE), 0);
        if (step % 8 == 0)
            CHECK_EQ(MPI_File_write_ordered(turns, &digest, 1, MPI_UINT64_T, MPI_STATUS_IGNORE), 0);
        fprintf(trace, "%d %a\n", step, *shared);
        fflush(trace);
        CHECK(MPI_Wtime() >= time);
        time = MPI_Wtime();
    }
    uint64_t all;
    MPI_Reduce(&digest, &all, 1, MPI_UINT64_T, MPI_BXOR, 0, ring);
    if (rank == 0)
        printf("%d %016llx\n", step, (unsigned long long)all);
    fclose(trace);
    MPI_File_close(&field);
    MPI_File_close(&turns);
    MPI_Win_free(&board);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
