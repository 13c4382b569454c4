// mpi: ranks=2,5
// Each way of making a communicator gives one that works, with the right members and labels.
#include "check.h"

// Frees the communicator after checking the sum of its peers' ranks in the world.
static void check_sum(MPI_Comm comm, int expected) {
    int rank = world_rank(), sum;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQ(sum, expected);
    MPI_Comm_free(&comm);
    CHECK(comm == MPI_COMM_NULL);
}

static void check_hint(MPI_Comm comm, const char *expected) {
    MPI_Info info;
    char value[16];
    int found;
    MPI_Comm_get_info(comm, &info);
    MPI_Info_get(info, "mpi_assert_no_any_tag", sizeof value - 1, value, &found);
    CHECK(found);
    CHECK_STR(value, expected);
    MPI_Info_free(&info);
}

static void labels_are_not_inherited(int all) {
    MPI_Info info;
    MPI_Comm hinted, plain;
    char name[MPI_MAX_OBJECT_NAME];
    int length;
    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &hinted);
    MPI_Info_free(&info);
    MPI_Comm_set_name(hinted, " rows  ");
    MPI_Comm_dup(hinted, &plain);
    check_hint(hinted, "true");
    check_hint(plain, "false");
    MPI_Comm_get_name(hinted, name, &length);
    CHECK_STR(name, " rows");
    MPI_Comm_get_name(plain, name, &length);
    CHECK_EQ(length, 0);
    MPI_Comm_get_name(MPI_COMM_WORLD, name, &length);
    CHECK_STR(name, "MPI_COMM_WORLD");
    check_sum(hinted, all);
    check_sum(plain, all);
}

static void unreceived_messages_stay_behind(void) {
    for (int round = 1; round < 200; round++) {
        MPI_Comm comm;
        int found;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Iprobe(MPI_ANY_SOURCE, round - 1, comm, &found, MPI_STATUS_IGNORE);
        CHECK(!found);
        MPI_Send(&round, 1, MPI_INT, (world_rank() + 1) % world_size(), round, comm);
        MPI_Barrier(comm);
        round % 2 ? MPI_Comm_free(&comm) : MPI_Comm_disconnect(&comm);
        CHECK(comm == MPI_COMM_NULL);
    }
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int rank = world_rank(), side = rank % 2, sums[2] = {0}, result;
    for (int i = 0; i < world_size(); i++)
        sums[i % 2] += i;
    int all = sums[0] + sums[1];
    MPI_Comm half, inter, made;
    MPI_Group group;
    MPI_Request request;

    MPI_Comm_idup(MPI_COMM_WORLD, &made, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_compare(made, MPI_COMM_WORLD, &result);
    CHECK_EQ(result, MPI_CONGRUENT);
    check_sum(made, all);

    MPI_Comm_split(MPI_COMM_WORLD, side, rank, &half);
    MPI_Comm_group(half, &group);
    MPI_Comm_create(MPI_COMM_WORLD, group, &made);
    check_sum(made, sums[side]);
    MPI_Comm_create_group(MPI_COMM_WORLD, group, 7, &made);
    check_sum(made, sums[side]);
    MPI_Group_free(&group);

    MPI_Intercomm_create(half, 0, rank < 2 ? MPI_COMM_WORLD : MPI_COMM_NULL, !side, 7, &inter);
    MPI_Comm_dup(inter, &made);
    check_sum(made, sums[!side]);
    MPI_Intercomm_merge(inter, !side, &made);
    MPI_Comm_rank(made, &result);
    CHECK_EQ(result, rank / 2 + (side ? 0 : world_size() / 2));
    check_sum(made, all);
    check_sum(inter, sums[!side]);

    MPI_Comm_split_type(MPI_COMM_WORLD, rank ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED, 0,
                        MPI_INFO_NULL, &made);
    CHECK_EQ(made == MPI_COMM_NULL, rank == 0);
    if (rank)
        MPI_Comm_free(&made);

    CHECK_ERROR(MPI_Comm_split(half, -5, 0, &made), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Comm_remote_size(half, &result), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Intercomm_merge(half, 0, &made), MPI_ERR_COMM);
    made = MPI_COMM_WORLD;
    CHECK_ERROR(MPI_Comm_free(&made), MPI_ERR_COMM);
    check_sum(half, sums[side]);
    CHECK_ERROR(MPI_Comm_size(half, &result), MPI_ERR_COMM);

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "nbhd_common_dirname", "no such directory");
    MPI_Comm_split_type(MPI_COMM_WORLD, MPIX_COMM_TYPE_NEIGHBORHOOD, 0, info, &made);
    CHECK(made == MPI_COMM_NULL);
    MPI_Info_free(&info);

    labels_are_not_inherited(all);
    unreceived_messages_stay_behind();
    return MPI_Finalize();
}
