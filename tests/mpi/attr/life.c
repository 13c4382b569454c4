// mpi: ranks=1,3
// Attributes are set, replaced, copied and deleted in order, on communicators and datatypes.
#include "check.h"

static char events[64];

static void note(char event, void *name) {
    sprintf(events + strlen(events), "%c%c", event, *(char *)name);
}

#define CHECK_EVENTS(expected)                                                                     \
    do {                                                                                           \
        CHECK_STR(events, expected);                                                               \
        events[0] = 0;                                                                             \
    } while (0)

// A value is a place in the alphabet, and its copy is the next letter.
static char letters[] = "abcdefgh";

#define LIFE(Handle, Class, original)                                                              \
    static int Class##_copy(Handle old, int key, void *extra, void *in, void *out, int *flag) {    \
        (void)old, (void)key;                                                                      \
        note('+', in);                                                                             \
        *(char **)out = (char *)in + 1;                                                            \
        *flag = extra == letters;                                                                  \
        return MPI_SUCCESS;                                                                        \
    }                                                                                              \
    static int Class##_delete(Handle object, int key, void *value, void *extra) {                  \
        (void)extra;                                                                               \
        void *seen;                                                                                \
        int found;                                                                                 \
        MPI_##Class##_get_attr(object, key, &seen, &found);                                        \
        CHECK(found &&seen == value);                                                              \
        note('-', value);                                                                          \
        return MPI_SUCCESS;                                                                        \
    }                                                                                              \
    static void Class##_life(void) {                                                               \
        int copied, declined, found;                                                               \
        char *value = NULL;                                                                        \
        Handle copy;                                                                               \
        MPI_##Class##_create_keyval(Class##_copy, Class##_delete, &copied, letters);               \
        MPI_##Class##_create_keyval(Class##_copy, Class##_delete, &declined, NULL);                \
        MPI_##Class##_get_attr(original, copied, &value, &found);                                  \
        CHECK(!found && !value);                                                                   \
        MPI_##Class##_set_attr(original, copied, &letters[0]);                                     \
        MPI_##Class##_set_attr(original, declined, &letters[6]);                                   \
        MPI_##Class##_set_attr(original, copied, &letters[2]);                                     \
        CHECK_EVENTS("-a");                                                                        \
        MPI_##Class##_dup(original, &copy);                                                        \
        CHECK_EVENTS("+g+c");                                                                      \
        MPI_##Class##_get_attr(copy, declined, &value, &found);                                    \
        CHECK(!found);                                                                             \
        MPI_##Class##_set_attr(copy, declined, &letters[7]);                                       \
        MPI_##Class##_delete_attr(original, copied);                                               \
        MPI_##Class##_delete_attr(original, declined);                                             \
        CHECK_EVENTS("-c-g");                                                                      \
        int freed = copied;                                                                        \
        MPI_##Class##_free_keyval(&copied);                                                        \
        MPI_##Class##_free_keyval(&declined);                                                      \
        CHECK_EQ(copied, MPI_KEYVAL_INVALID);                                                      \
        MPI_##Class##_get_attr(copy, freed, &value, &found);                                       \
        CHECK(found &&*value == 'd');                                                              \
        MPI_##Class##_free(&copy);                                                                 \
        CHECK_EVENTS("-h-d");                                                                      \
    }

LIFE(MPI_Comm, Comm, MPI_COMM_WORLD)
LIFE(MPI_Datatype, Type, MPI_DOUBLE_INT)

// More keyvals than a pool holds inline, through the MPI-1 calls.
static void many(void) {
    enum { KEYS = 1000 };
    int keys[KEYS], *value, found;
    MPI_Comm copy, part;
    for (int i = 0; i < KEYS; i++) {
        MPI_Keyval_create(i % 2 ? MPI_DUP_FN : MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN, &keys[i],
                          NULL);
        MPI_Attr_put(MPI_COMM_WORLD, keys[i], &keys[i]);
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &part);
    for (int i = 0; i < KEYS; i++) {
        MPI_Attr_get(copy, keys[i], &value, &found);
        CHECK(i % 2 ? found && value == &keys[i] : !found);
        MPI_Attr_get(part, keys[i], &value, &found);
        CHECK(!found);
        MPI_Attr_delete(MPI_COMM_WORLD, keys[i]);
        MPI_Keyval_free(&keys[i]);
    }
    MPI_Comm_free(&copy);
    MPI_Comm_free(&part);
}

int main(void) {
    MPI_Init(NULL, NULL);
    Comm_life();
    Type_life();
    many();
    return MPI_Finalize();
}
