/* Making, looking up and freeing MPI objects. */
#include "harness.h"

static MPI_Comm with_attributes(long n, int *keys) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (long i = 0; i < n; i++) {
        MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &keys[i], NULL);
        MPI_Comm_set_attr(comm, keys[i], &keys[i]);
    }
    return comm;
}

static void release(MPI_Comm comm, long n, int *keys) {
    MPI_Comm_free(&comm);
    for (long i = 0; i < n; i++)
        MPI_Comm_free_keyval(&keys[i]);
}

static void require_attribute(MPI_Comm comm, int *key) {
    int found, *value;
    MPI_Comm_get_attr(comm, *key, &value, &found);
    REQUIRE(found && value == key);
}

/* Reads each of n attributes. */
static void attributes(long n) {
    int keys[n];
    MPI_Comm comm = with_attributes(n, keys);
    TIMED for (long i = 0; i < n; i++) require_attribute(comm, &keys[i]);
    release(comm, n, keys);
}

/* Duplicates a communicator that has n attributes, uses the copy once and frees it. */
static void comm_dup(long n) {
    int keys[n];
    MPI_Comm comm = with_attributes(n, keys), copy;
    TIMED {
        MPI_Comm_dup(comm, &copy);
        MPI_Barrier(copy);
        require_attribute(copy, &keys[n - 1]);
        MPI_Comm_free(&copy);
    }
    release(comm, n, keys);
}

/* Splits the world n ways, in reverse order. */
static void comm_split(long n) {
    TIMED {
        MPI_Comm part;
        int new_rank;
        MPI_Comm_split(MPI_COMM_WORLD, rank % n, -rank, &part);
        MPI_Comm_rank(part, &new_rank);
        REQUIRE(new_rank == (ranks - 1 - rank) / n);
        MPI_Comm_free(&part);
    }
}

/* Makes n communicators, uses each and frees them all. */
static void comms(long n) {
    MPI_Comm *all = malloc(n * sizeof *all);
    TIMED {
        for (long i = 0; i < n; i++)
            MPI_Comm_dup(MPI_COMM_WORLD, &all[i]);
        for (long i = 0; i < n; i++) {
            int sum;
            MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, all[i]);
            REQUIRE(sum == ranks);
            MPI_Comm_free(&all[i]);
        }
    }
    free(all);
}

const workload object_workloads[] = {{"comms", comms},
                                     {"attributes", attributes},
                                     {"comm_dup", comm_dup},
                                     {"comm_split", comm_split},
                                     {0}};
