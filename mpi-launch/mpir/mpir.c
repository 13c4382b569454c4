// The symbols of the MPIR process acquisition interface, through which a debugger finds the ranks.
//
// They are in C because a debugger looks up the table's type, by its name, in debug information.

typedef struct MPIR_PROCDESC {
    const char *host_name;
    const char *executable_name;
    int pid;
} MPIR_PROCDESC;

MPIR_PROCDESC *MPIR_proctable;
int MPIR_proctable_size;
volatile int MPIR_being_debugged;
volatile int MPIR_debug_state;
const char *MPIR_debug_abort_string;

// Only their presence counts: mpiexec is no rank, and it releases the ranks itself.
int MPIR_i_am_starter;
int MPIR_partial_attach_ok;

void MPIR_Breakpoint(void) {}
