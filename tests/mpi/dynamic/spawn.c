// mpi: ranks=1,3
// Spawned jobs get their arguments, reach their parents, and can be introduced to strangers.
#include "across.h"

static char *self;

static void child(MPI_Comm parent, char **argv) {
    char name[MPI_MAX_OBJECT_NAME];
    int length, *appnum, found;
    MPI_Comm_get_name(parent, name, &length);
    CHECK_STR(name, "MPI_COMM_PARENT");
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &found);
    if (strcmp(argv[1], "relayed") == 0) {
        MPI_Comm inter;
        MPI_Intercomm_create(MPI_COMM_WORLD, 0, parent, 0, 5, &inter);
        check_across(inter, atoi(argv[2]), 1);
        MPI_Comm_free(&inter);
    } else {
        CHECK_EQ(*appnum, strcmp(argv[1], "second") == 0);
        CHECK_STR(argv[3], "two words; $HOME");
        CHECK(argv[4] == NULL);
        check_across(parent, atoi(argv[2]), 1);
    }
    MPI_Comm_disconnect(&parent);
    MPI_Comm_get_parent(&parent);
    CHECK(parent == MPI_COMM_NULL);
}

// Only rank 0 spawns, so the others meet the children with their network still closed.
static void children_of_one_rank_meet_all(char *size) {
    MPI_Comm children = MPI_COMM_NULL, inter;
    if (world_rank() == 0)
        MPI_Comm_spawn(self, (char *[]){"relayed", size, NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_SELF,
                       &children, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_create(MPI_COMM_WORLD, 0, children, 0, 5, &inter);
    check_across(inter, 2, 0);
    MPI_Comm_free(&inter);
    if (world_rank() == 0)
        MPI_Comm_disconnect(&children);
}

static void only_the_roots_arguments_count(char *size) {
    int root = world_size() - 1, codes[3] = {-1, -1, -1};
    char *first[] = {"first", size, "two words; $HOME", NULL};
    char *second[] = {"second", size, first[2], NULL};
    MPI_Comm children;
    if (world_rank() == root)
        MPI_Comm_spawn_multiple(2, (char *[]){self, self}, (char **[]){first, second},
                                (int[]){1, 2}, (MPI_Info[]){MPI_INFO_NULL, MPI_INFO_NULL}, root,
                                MPI_COMM_WORLD, &children, codes);
    else
        MPI_Comm_spawn_multiple(-1, NULL, NULL, NULL, NULL, root, MPI_COMM_WORLD, &children, codes);
    CHECK(codes[0] == MPI_SUCCESS && codes[1] == MPI_SUCCESS && codes[2] == MPI_SUCCESS);
    check_across(children, 3, 0);
    MPI_Comm_disconnect(&children);
}

static void a_missing_program_is_an_error_everywhere(void) {
    MPI_Comm children;
    int codes[2] = {0};
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Comm_spawn("./missing", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                               &children, codes),
                MPI_ERR_SPAWN);
    CHECK(children == MPI_COMM_NULL && (world_rank() != 0 || codes[1] == MPI_ERR_SPAWN));
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

int main(int argc, char **argv) {
    MPI_Init(NULL, NULL);
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    CHECK_EQ(parent != MPI_COMM_NULL, argc > 1);
    // A program would take a universe that its job fills for a ban on spawning.
    int *universe, bounded;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &bounded);
    CHECK(!bounded);
    if (parent != MPI_COMM_NULL) {
        child(parent, argv);
    } else {
        char size[16];
        snprintf(size, sizeof size, "%d", world_size());
        self = argv[0];
        children_of_one_rank_meet_all(size);
        a_missing_program_is_an_error_everywhere();
        only_the_roots_arguments_count(size);
    }
    return MPI_Finalize();
}
