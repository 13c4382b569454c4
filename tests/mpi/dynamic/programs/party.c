// One of two separate jobs. Its arguments are steps, each with one word after it.
#include "../across.h"

#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

// Starts a second process that runs the same steps, and returns a socket to it.
static int fork_with_socket(void) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    return ends[fork() == 0];
}

static void await_service(const char *service, char *port) {
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    while (MPI_Lookup_name(service, MPI_INFO_NULL, port) != MPI_SUCCESS)
        usleep(10000);
}

int main(int argc, char **argv) {
    int fd = strcmp(argv[1], "join") == 0 ? fork_with_socket() : -1, high = 0;
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm inter = MPI_COMM_NULL;
    MPI_Init(NULL, NULL);
    for (char **step = argv + 1; step < argv + argc; step += 2) {
        const char *verb = step[0], *word = step[1];
        if (strcmp(verb, "publish") == 0 && world_rank() == 0) {
            MPI_Open_port(MPI_INFO_NULL, port);
            MPI_Publish_name(word, MPI_INFO_NULL, port);
        } else if (strcmp(verb, "close") == 0 && world_rank() == 0) {
            MPI_Close_port(port);
        } else if (strcmp(verb, "lookup") == 0) {
            await_service(word, port);
            high = 1;
        } else if (strcmp(verb, "meet") == 0) {
            (high ? MPI_Comm_connect : MPI_Comm_accept)(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                                                        &inter);
            check_across(inter, atoi(word), high);
        } else if (strcmp(verb, "join") == 0) {
            MPI_Comm_join(fd, &inter);
            check_across(inter, 1, fd % 2);
            puts(word);
        } else if (strcmp(verb, "spawn") == 0) {
            MPI_Comm_spawn(word, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter,
                           MPI_ERRCODES_IGNORE);
        } else if (strcmp(verb, "disconnect") == 0) {
            MPI_Comm_disconnect(&inter);
        } else if (strcmp(verb, "receive") == 0) {
            MPI_Recv(NULL, 0, MPI_BYTE, 0, 99, inter, MPI_STATUS_IGNORE);
        } else if (strcmp(verb, "die") == 0) {
            usleep(200000);
            raise(SIGKILL);
        } else if (strcmp(verb, "mark") == 0) {
            fclose(fopen(word, "w"));
        } else if (strcmp(verb, "await") == 0) {
            for (int flag; access(word, F_OK) != 0; usleep(1000))
                MPI_Iprobe(0, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
        }
    }
    return MPI_Finalize();
}
