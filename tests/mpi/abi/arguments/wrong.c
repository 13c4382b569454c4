// Reads the prototypes of a header, and calls each function with one argument wrong at a time.
// What is wrong, and which class it earns, follows from the standard's types and names alone.
#define _GNU_SOURCE
#include "check.h"
#include <dlfcn.h>
#include <fnmatch.h>
#include <signal.h>
#include <stdint.h>
#include <unistd.h>

// Every parameter of MPI is an integer or a pointer, and these calling conventions give each a
// word.
typedef intptr_t word;
enum { MOST = 14, ROOM = 2048 };

typedef struct {
    char name[64];
    int count;
    char types[MOST][48], names[MOST][48];
} Function;

static char trial[256];
static int trials, failures;

// Whether `text` matches one of the space-separated globs.
static int is(const char *text, const char *globs) {
    char copy[ROOM], *rest = strcpy(copy, globs);
    for (char *glob; (glob = strsep(&rest, " "));)
        if (fnmatch(glob, text, 0) == 0)
            return 1;
    return 0;
}

static struct {
    const char *type;
    int class;
    word null, valid, freed;
} handles[] = {
    {"Comm", MPI_ERR_COMM, (word)MPI_COMM_NULL, 0, 0},
    {"Datatype", MPI_ERR_TYPE, (word)MPI_DATATYPE_NULL, 0, 0},
    {"Group", MPI_ERR_GROUP, (word)MPI_GROUP_NULL, 0, 0},
    {"Op", MPI_ERR_OP, (word)MPI_OP_NULL, 0, 0},
    {"Info", MPI_ERR_INFO, (word)MPI_INFO_NULL, 0, 0},
    {"Errhandler", MPI_ERR_ERRHANDLER, (word)MPI_ERRHANDLER_NULL, 0, 0},
    {"Request", MPI_ERR_REQUEST, (word)MPI_REQUEST_NULL, 0, 0},
    {"Message", MPI_ERR_REQUEST, (word)MPI_MESSAGE_NULL, 0, 0},
    {"Session", MPI_ERR_SESSION, (word)MPI_SESSION_NULL, 0, 0},
    {"Win", MPI_ERR_WIN, (word)MPI_WIN_NULL, 0, 0},
    {"File", MPI_ERR_FILE, (word)MPI_FILE_NULL, 0, 0},
    {"T_pvar_session", MPI_T_ERR_INVALID_SESSION, (word)MPI_T_PVAR_SESSION_NULL, 0, 0},
    {"T_pvar_handle", MPI_T_ERR_INVALID_HANDLE, (word)MPI_T_PVAR_HANDLE_NULL, 0, 0},
    {"T_cvar_handle", MPI_T_ERR_INVALID_HANDLE, (word)MPI_T_CVAR_HANDLE_NULL, 0, 0},
};
enum { COMM, DATATYPE, GROUP, OP, INFO, ERRHANDLER, REQUEST, MESSAGE, SESSION, WIN, FILE_ };
enum { PVAR_SESSION = FILE_ + 1, PVAR, CVAR, KINDS };
static int comm_key, type_key, win_key;

static int handle_kind(const char *type) {
    for (int kind = 0; kind < KINDS; kind++) {
        char globs[64];
        snprintf(globs, sizeof globs, "MPI_%s MPI_%s[*]", handles[kind].type, handles[kind].type);
        if (is(type, globs))
            return kind;
    }
    return -1;
}

static int callback(void) { return MPI_SUCCESS; }

// Makes an object to keep, and one more whose handle is kept after it is freed.
#define MAKE(kind, Type, create, release)                                                          \
    for (int round = 0; round < 2; round++) {                                                      \
        Type it;                                                                                   \
        CHECK_EQ(create, MPI_SUCCESS);                                                             \
        *(round ? &handles[kind].freed : &handles[kind].valid) = (word)it;                         \
        if (round)                                                                                 \
            CHECK_EQ(release, MPI_SUCCESS);                                                        \
    }

static void make_objects(void) {
    static int one = 1, memory[ROOM];
    void *any = (void *)callback;
    MPI_Comm self = MPI_COMM_SELF;
    MPI_Info none = MPI_INFO_NULL;
    MAKE(COMM, MPI_Comm, MPI_Cart_create(self, 1, &one, &one, 0, &it), MPI_Comm_free(&it));
    MAKE(DATATYPE, MPI_Datatype, MPI_Type_dup(MPI_INT, &it), MPI_Type_free(&it));
    MAKE(GROUP, MPI_Group, MPI_Comm_group(self, &it), MPI_Group_free(&it));
    MAKE(OP, MPI_Op, MPI_Op_create(any, 1, &it), MPI_Op_free(&it));
    MAKE(INFO, MPI_Info, MPI_Info_create(&it), MPI_Info_free(&it));
    MAKE(ERRHANDLER, MPI_Errhandler, MPI_Comm_create_errhandler(any, &it),
         MPI_Errhandler_free(&it));
    MAKE(REQUEST, MPI_Request, MPI_Send_init(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, self, &it),
         MPI_Request_free(&it));
    MAKE(MESSAGE, MPI_Message,
         MPI_Send(NULL, 0, MPI_INT, 0, 0, self) | MPI_Mprobe(0, 0, self, &it, MPI_STATUS_IGNORE),
         MPI_Mrecv(NULL, 0, MPI_INT, &it, MPI_STATUS_IGNORE));
    MAKE(SESSION, MPI_Session, MPI_Session_init(none, MPI_ERRORS_RETURN, &it),
         MPI_Session_finalize(&it));
    MAKE(WIN, MPI_Win, MPI_Win_create(memory, sizeof memory, 1, none, self, &it),
         MPI_Win_free(&it));
    MPI_Win_set_errhandler((MPI_Win)handles[WIN].valid, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, (MPI_Win)handles[WIN].valid);
    MPI_Win_create_keyval(NULL, NULL, &win_key, NULL);
    MAKE(FILE_, MPI_File, MPI_File_open(self, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, none, &it),
         MPI_File_close(&it));
    MPI_Comm_create_keyval(NULL, NULL, &comm_key, NULL);
    MPI_Type_create_keyval(NULL, NULL, &type_key, NULL);
    MPI_Info_set((MPI_Info)handles[INFO].valid, "native", "native");
    MPI_T_init_thread(MPI_THREAD_SINGLE, &(int){0});
    MAKE(PVAR_SESSION, MPI_T_pvar_session, MPI_T_pvar_session_create(&it),
         MPI_T_pvar_session_free(&it));
    MPI_T_pvar_session session = (MPI_T_pvar_session)handles[PVAR_SESSION].valid;
    MAKE(PVAR, MPI_T_pvar_handle, MPI_T_pvar_handle_alloc(session, 0, NULL, &it, &(int){0}),
         MPI_T_pvar_handle_free(session, &it));
    MAKE(CVAR, MPI_T_cvar_handle, MPI_T_cvar_handle_alloc(0, NULL, &it, &(int){0}),
         MPI_T_cvar_handle_free(&it));
    handles[OP].valid = (word)MPI_SUM;
    handles[ERRHANDLER].valid = (word)MPI_ERRORS_RETURN;
    handles[DATATYPE].valid = (word)MPI_INT;
}

static word valid_number(const Function *f, const char *name) {
    if (is(name, "*keyval"))
        return is(f->name, "MPI_Type_*") ? type_key : is(f->name, "MPI_Win_*") ? win_key : comm_key;
    static const struct {
        const char *names;
        word value;
    } numbers[] = {
        {"order", MPI_ORDER_C},
        {"array_of_distribs", MPI_DISTRIBUTE_BLOCK},
        {"split_type", MPI_COMM_TYPE_SHARED},
        {"typeclass", MPI_TYPECLASS_INTEGER},
        {"lock_type", MPI_LOCK_SHARED},
        {"amode", MPI_MODE_RDWR},
        {"whence", MPI_SEEK_SET},
        {"errorcode errorclass", MPI_ERR_ARG},
        {"insize outsize logical_size", 4},
        {"*count *counts n size *dims *blocklength* partitions *sizes disp_unit max* *len", 1},
        {"nnodes length *degree* index p r", 1},
    };
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        if (is(name, numbers[i].names))
            return numbers[i].value;
    return 0;
}

// Each pointer leads to an array of its own, full of valid values.
static word scratch[MOST][ROOM];

static word fill(int index, const char *type, word value) {
    int narrow = is(type, "int* MPI_Fint*") || (handle_kind(type) >= 0 && sizeof(MPI_Comm) == 4);
    for (int i = 0; i < 16; i++)
        if (narrow && !is(type, "MPI_File* MPI_T_*"))
            ((int *)scratch[index])[i] = (int)value;
        else
            scratch[index][i] = value;
    return (word)scratch[index];
}

static word valid(const Function *f, int index) {
    const char *type = f->types[index], *name = f->names[index];
    int kind = handle_kind(type);
    word value = kind >= 0 ? handles[kind].valid : valid_number(f, name);
    if (is(type, "*_function*"))
        return (word)callback;
    if (is(type, "char[*][*]*"))
        return fill(index, type, is(name, "*commands") ? (word) "true" : 0);
    if (is(type, "char*"))
        return (word)strcpy((char *)scratch[index], is(name, "pset_name")       ? "mpi://SELF"
                                                    : is(f->name, "*external*") ? "external32"
                                                                                : "native");
    return strchr(type, '*') ? fill(index, type, value) : value;
}

static void try(const Function *f, int index, const char *fault, word value, int expected) {
    word a[MOST] = {0};
    for (int i = 0; i < f->count; i++)
        a[i] = valid(f, i);
    if (index >= 0)
        a[index] = is(fault, "holds*") ? fill(index, f->types[index], value) : value;
    snprintf(trial, sizeof trial, "%s: %s %s", f->name, index < 0 ? "it" : f->names[index], fault);
    int (*function)(word, word, word, word, word, word, word, word, word, word, word, word, word,
                    word) = dlsym(RTLD_DEFAULT, f->name);
    CHECK(function);
    alarm(20);
    int code = function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11],
                        a[12], a[13]);
    int class = code, length;
    char text[MPI_MAX_ERROR_STRING] = "";
    if (!is(f->name, "MPI_T_*")) {
        MPI_Error_class(code, &class);
        MPI_Error_string(code, text, &length);
    }
    trials++;
    if (class != expected) {
        failures++;
        printf("%s: expected class %d, got %s\n", trial, expected, text);
    }
}

static void wrong_handles(const Function *f, int index, int kind, const char *both) {
    int indirect = strchr(f->types[index], '*') != NULL, class = handles[kind].class;
    const char *inputs = "*_free:* *_commit:* *_finalize:* *_close:* *_disconnect:* MPI_Start*:* "
                         "MPI_Wait*:* MPI_Test*:* MPI_Cancel:* *rec?*:message *_get_status_*:* "
                         "*_struct*:array_of_types *:sendtypes *:recvtypes *spawn*:array_of_info";
    if (indirect && !is(both, inputs))
        return;
    word other = handles[kind == GROUP ? COMM : GROUP].valid;
    try(f, index, indirect ? "holds a forged handle" : "is forged", 0x12345678, class);
    try(f, index, indirect ? "holds a freed handle" : "is freed", handles[kind].freed, class);
    try(f, index, indirect ? "holds another kind" : "is of another kind", other, class);
    const char *may_be_null =
        "MPI_Wait*:* MPI_Test*:* MPI_Parrived:* *_get_status*:* MPI_File_?et_errhandler:file "
        "MPI_File_call_errhandler:fh *_get_name:*";
    if (!is(both, may_be_null) && (kind != INFO || is(both, "MPI_Info_*")))
        try(f, index, indirect ? "holds the null handle" : "is null", handles[kind].null, class);
}

static void wrong_numbers(const Function *f, int index, const char *both) {
    static const struct {
        const char *parameters;
        int class, bounded;
    } rules[] = {
        {"MPI_Abort:* *_create_darray*:* *_get_contents*:* *_translate_ranks:ranks2", 0, 0},
        {"*spawn*:count", MPI_ERR_ARG, 0},
        {"*:count *:*_count *:incount *pack*:outcount *:sendcount* *:recvcount*", MPI_ERR_COUNT, 0},
        {"*:root", MPI_ERR_ROOT, 1},
        {"*:dest *:source *:target_rank MPI_Win_*:rank MPI_Cart_coords:rank", MPI_ERR_RANK, 1},
        {"*:tag *:sendtag *:recvtag", MPI_ERR_TAG, 0},
        {"*:*keyval", MPI_ERR_KEYVAL, 1},
    };
    int indirect = strchr(f->types[index], '*') != NULL;
    if ((indirect && !is(both, "*:*counts")) || is(both, "MPI_Status_set_[st]*"))
        return;
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++) {
        if (!is(both, rules[i].parameters))
            continue;
        if (rules[i].class)
            try(f, index, indirect ? "holds a negative" : "is negative", -99, rules[i].class);
        if (rules[i].bounded)
            try(f, index, "is out of range", 9999, rules[i].class);
        return;
    }
}

static void wrong_pointer(const Function *f, int index, const char *both) {
    const char *type = f->types[index];
    const char *may_be_null =
        "*:argc *:argv *:array_of_argv *:extra_state *_set_attr:* *_put:* "
        "*[Kk]eyval*:*_fn MPI_Grequest_start:*_fn MPI_Graph_map:edges "
        "*[Ee]xscan*:recvbuf *_neighbors:*weights *_set_fortran_booleans:* "
        "*_datarep*:*conversion_fn *:array_of_errcodes "
        "*:location MPI_Free_mem:* MPI_Win_*:base *_end:buf *_get_contents*:*";
    if (is(both, may_be_null) || (is(type, "MPI_Status*") && MPI_STATUS_IGNORE == NULL))
        return;
    const char *not_data =
        "*:baseptr *:buffer_addr *:attr* *:logical* MPI_Pack*:outbuf MPI_Unpack*:inbuf";
    int class = is(both, "MPI_Info_*:key") && !is(both, "*nthkey*") ? MPI_ERR_INFO_KEY
                : is(both, "MPI_Info_set:value")                    ? MPI_ERR_INFO_VALUE
                : is(type, "void[*]") && !is(both, not_data)        ? MPI_ERR_BUFFER
                                                                    : MPI_ERR_ARG;
    try(f, index, "is a null pointer", 0, class);
}

// The tool interface has codes of its own. There are no events, sources or enumerations, so in
// their functions only the argument that names one can be the only wrong one.
static void wrong_tool_argument(const Function *f, int index, const char *both) {
    const char *type = f->types[index], *name = f->names[index];
    int kind = handle_kind(type);
    if (is(type, "int") && is(name, "?var_index cat_index event_index source_index")) {
        try(f, index, "is negative", -99, MPI_T_ERR_INVALID_INDEX);
        try(f, index, "is out of range", 9999, MPI_T_ERR_INVALID_INDEX);
    } else if (is(type, "MPI_T_enum MPI_T_event_registration MPI_T_event_instance")) {
        try(f, index, "is forged", 0x12345678, MPI_T_ERR_INVALID_HANDLE);
    } else if (kind >= PVAR_SESSION) {
        wrong_handles(f, index, kind, both);
    }
    const char *required = "*_get_num*:* *_changed:* *_get_index:* *var_handle_*:handle *:count "
                           "*:session *_read:buf *_get_[cp]vars:indices";
    if (strchr(type, '*') && is(both, required))
        try(f, index, "is a null pointer", 0, MPI_T_ERR_INVALID);
}

static void while_running(const Function *f) {
    if (is(f->name, "MPI_Init MPI_Init_thread MPI_Abort"))
        return;
    for (int index = 0; index < f->count; index++) {
        char both[128];
        snprintf(both, sizeof both, "%s:%s", f->name, f->names[index]);
        int kind = handle_kind(f->types[index]);
        if (is(f->name, "MPI_T_*")) {
            wrong_tool_argument(f, index, both);
            continue;
        }
        if (strchr(f->types[index], '*'))
            wrong_pointer(f, index, both);
        if (kind >= 0)
            wrong_handles(f, index, kind, both);
        else
            wrong_numbers(f, index, both);
    }
}

static void while_stopped(const Function *f) {
    const char *always = "MPI_Init* MPI_Finalized MPI_Abort MPI_Get_*version MPI_Abi_* MPI_Info_* "
                         "MPI_Error_* MPI_Add_error_* MPI_Remove_error_* MPI_Errhandler_free "
                         "MPI_Session_init MPI_Session_c*_errhandler MPI_T_init_thread "
                         "MPI_Get_processor_name MPI_Pcontrol MPI_*[Aa]ddress MPI_Status_[cf]*2*";
    if (!is(f->name, always))
        try(f, -1, "is called while MPI is not running", 0,
            is(f->name, "MPI_T_*") ? MPI_T_ERR_NOT_INITIALIZED : MPI_ERR_OTHER);
}

// Reads `int MPI_Name(const type *name, type name[]);`. An array's type gets a `*`.
static int parse(char *line, Function *f) {
    if (sscanf(line, "int %63[A-Za-z0-9_]", f->name) != 1 || !is(f->name, "MPI_*") ||
        is(f->name, "*_toint"))
        return 0;
    f->count = 0;
    for (char *item = strtok(strchr(line, '(') + 1, ",);\n"); item; item = strtok(NULL, ",);\n")) {
        char base[40], *name;
        item += strspn(item, " ");
        item += strncmp(item, "const ", 6) == 0 ? 6 : 0;
        if (sscanf(item, "%39s", base) != 1 || !(name = strchr(item, ' ')))
            continue;
        int stars = (int)strspn(++name, "*");
        sscanf(name + stars, "%47[a-z0-9_]", f->names[f->count]);
        stars += strchr(name, '[') != NULL;
        snprintf(f->types[f->count++], sizeof *f->types, "%s%.*s", base, stars, "***");
    }
    return 1;
}

static void each_function(const char *header, void (*test)(const Function *)) {
    FILE *file = fopen(header, "r");
    CHECK(file);
    Function f;
    for (char line[ROOM]; fgets(line, sizeof line, file);)
        if (parse(line, &f))
            test(&f);
    fclose(file);
}

static void report(int signal) {
    printf("%s: %s\n", trial, signal == SIGALRM ? "hangs" : "crashes");
    fflush(stdout);
    _exit(1);
}

int main(int argc, char **argv) {
    CHECK_EQ(argc, 2);
    signal(SIGSEGV, report);
    signal(SIGABRT, report);
    signal(SIGALRM, report);
    handles[INFO].valid = (word)MPI_INFO_NULL;
    each_function(argv[1], while_stopped);
    MPI_Init(NULL, NULL);
    make_objects();
    each_function(argv[1], while_running);
    MPI_Session_finalize(&(MPI_Session){(MPI_Session)handles[SESSION].valid});
    MPI_T_finalize();
    MPI_Finalize();
    each_function(argv[1], while_stopped);
    printf("%d calls, %d wrong\n", trials, failures);
    return failures > 0 || trials < 3000;
}
