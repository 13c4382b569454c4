/* MPI-IO in the working directory. */
#include "harness.h"
#include <stdio.h>

enum { DOUBLES = 1 << 20 };

/* Reads this rank's blocks back without MPI. */
static void require_on_disk(const double *written, long count, long n) {
    double *all = ramp(ranks * count, -1);
    FILE *file = fopen("interleaved.dat", "rb");
    REQUIRE(file && fread(all, sizeof *all, ranks * count, file) == (size_t)(ranks * count));
    for (long i = 0; i < count; i++)
        REQUIRE(all[(i / n * ranks + rank) * n + i % n] == written[i]);
    fclose(file), free(all);
}

/* 8 MiB per rank, the ranks interleaved in blocks of n doubles. */
static void interleaved(long n, int time_reads) {
    long count = DOUBLES / n * n;
    double *out = ramp(count, rank), *in = ramp(count, -1);
    MPI_Datatype view;
    MPI_Type_vector(count / n, n, n * ranks, MPI_DOUBLE, &view);
    MPI_Type_commit(&view);
    MPI_File file;
    REQUIRE(MPI_File_open(MPI_COMM_WORLD, "interleaved.dat", MPI_MODE_CREATE | MPI_MODE_RDWR,
                          MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_set_view(file, rank * n * 8, MPI_DOUBLE, view, "native", MPI_INFO_NULL);
    MPI_File_write_at_all(file, 0, out, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    TIMED {
        (time_reads ? in : out)[count - 1]++;
        if (time_reads)
            MPI_File_read_at_all(file, 0, in, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
        else
            MPI_File_write_at_all(file, 0, out, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    }
    REQUIRE(!time_reads || is_ramp(in, count, rank));
    MPI_File_close(&file);
    MPI_Barrier(MPI_COMM_WORLD);
    require_on_disk(out, count, n);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        remove("interleaved.dat");
    MPI_Type_free(&view);
    free(out), free(in);
}

static void write_all(long n) { interleaved(n, 0); }
static void read_all(long n) { interleaved(n, 1); }

/* Each rank accesses 64 blocks of n doubles in a part of the file of its own. */
static void independent(long n, int time_reads) {
    enum { BLOCKS = 64 };
    double *out = ramp(BLOCKS * n, rank), *in = ramp(BLOCKS * n, -1);
    MPI_Offset start = rank * BLOCKS * n * 8;
    MPI_File file;
    REQUIRE(MPI_File_open(MPI_COMM_WORLD, "apart.dat",
                          MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL,
                          &file) == MPI_SUCCESS);
    MPI_File_write_at(file, start, out, BLOCKS * n, MPI_DOUBLE, MPI_STATUS_IGNORE);
    TIMED {
        (time_reads ? in : out)[0]++;
        for (long i = 0; i < BLOCKS * n; i += n)
            if (time_reads)
                MPI_File_read_at(file, start + i * 8, in + i, n, MPI_DOUBLE, MPI_STATUS_IGNORE);
            else
                MPI_File_write_at(file, start + i * 8, out + i, n, MPI_DOUBLE, MPI_STATUS_IGNORE);
    }
    if (!time_reads)
        MPI_File_read_at(file, start, in, BLOCKS * n, MPI_DOUBLE, MPI_STATUS_IGNORE);
    REQUIRE(!memcmp(in, out, BLOCKS * n * 8));
    MPI_File_close(&file);
    free(out), free(in);
}

static void write_at(long n) { independent(n, 0); }
static void read_at(long n) { independent(n, 1); }

const workload io_workloads[] = {{"write_at", write_at},
                                 {"read_at", read_at},
                                 {"write_all", write_all},
                                 {"read_all", read_all},
                                 {0}};
