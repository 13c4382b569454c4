// mpi: ranks=4 one-host
// Group constructors, and the errors of their arguments.
#include "check.h"

static MPI_Group world;

// Frees the group after checking its members' ranks in the world.
static void check_members(MPI_Group group, int count, const int *expected) {
    int size, ranks[] = {0, 1, 2, 3};
    MPI_Group_size(group, &size);
    CHECK_EQ(size, count);
    MPI_Group_translate_ranks(group, count, ranks, world, ranks);
    for (int i = 0; i < count; i++)
        CHECK_EQ(ranks[i], expected[i]);
    MPI_Group_free(&group);
    CHECK(group == MPI_GROUP_NULL);
}

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group odd, made;
    int result, ranks[] = {MPI_PROC_NULL, 0, 1};

    MPI_Group_range_incl(world, 1, (int[][3]){{3, 0, -2}}, &odd);
    MPI_Group_rank(odd, &result);
    CHECK_EQ(result, world_rank() % 2 ? (3 - world_rank()) / 2 : MPI_UNDEFINED);
    MPI_Group_translate_ranks(world, 3, ranks, odd, ranks);
    CHECK(ranks[0] == MPI_PROC_NULL && ranks[1] == MPI_UNDEFINED && ranks[2] == 1);
    MPI_Group_union(odd, world, &made);
    MPI_Group_compare(made, world, &result);
    CHECK_EQ(result, MPI_SIMILAR);
    check_members(made, 4, (int[]){3, 1, 0, 2});
    MPI_Group_intersection(world, odd, &made);
    check_members(made, 2, (int[]){1, 3});
    MPI_Group_excl(world, 1, (int[]){2}, &made);
    check_members(made, 3, (int[]){0, 1, 3});
    MPI_Group_range_excl(world, 1, (int[][3]){{0, 4, 3}}, &made);
    check_members(made, 2, (int[]){1, 2});
    MPI_Group_difference(odd, world, &made);
    CHECK(made == MPI_GROUP_EMPTY);
    check_members(made, 0, NULL);

    CHECK_ERROR(MPI_Group_incl(world, 2, (int[]){1, 1}, &made), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_excl(world, 1, (int[]){-1}, &made), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Group_range_incl(world, 1, (int[][3]){{0, 3, 0}}, &made), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Group_range_incl(world, 1, (int[][3]){{0, 4, 2}}, &made), MPI_ERR_ARG);
    check_members(odd, 2, (int[]){3, 1});
    CHECK_ERROR(MPI_Group_size(odd, &result), MPI_ERR_GROUP);
    MPI_Group_free(&world);
    return MPI_Finalize();
}
