// Programs that wait for long: some for ever, and some not.
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int rank;
static char large[1 << 20];

static void receive(int from, int tag) {
    MPI_Recv(NULL, 0, MPI_INT, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void send(int to, int tag) { MPI_Send(NULL, 0, MPI_INT, to, tag, MPI_COMM_WORLD); }

// Sleeps until the script opens the named pipe.
static void *send_late(void *unused) {
    fclose(fopen("late", "r"));
    send(1, 0);
    return unused;
}

// Stands for what naps and reports cost a waiting thread, at a rate that always shows.
static void spend_time(int number) {
    struct timespec before, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &before);
    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - before.tv_sec) * 1e9 + (now.tv_nsec - before.tv_nsec) < 25e6);
    alarm(1);
}

// Starts the late thread, and leaves the alarms to this one.
static void start_late(pthread_t *thread) {
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarms, NULL);
    pthread_create(thread, NULL, send_late, NULL);
    pthread_sigmask(SIG_UNBLOCK, &alarms, NULL);
    signal(SIGALRM, spend_time);
    alarm(1);
}

// Rank 0's message lies in rank 1's ring while rank 1 is stopped in its receive.
static void stop_rank(void) {
    int pid = getpid();
    MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD);
    if (rank == 1) {
        receive(0, 0);
        send(0, 0);
        return;
    }
    sleep(2);
    kill(pid, SIGSTOP);
    if (fork() == 0) {
        sleep(4);
        _exit(kill(pid, SIGCONT));
    }
    send(1, 0);
    receive(1, 0);
}

static void *receive_aside(void *unused) {
    receive(1 - rank, 1);
    return unused;
}

// Every rank of the job waits, for a client of its port or for the child that it has spawned.
static void await_other_job(const char *name, char *program) {
    char port[MPI_MAX_PORT_NAME], *arguments[] = {"child", NULL};
    MPI_Comm other;
    if (strcmp(name, "server") == 0) {
        if (rank == 0) {
            MPI_Open_port(MPI_INFO_NULL, port);
            fprintf(stderr, "%s\n", port);
        }
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
    } else if (strcmp(name, "client") == 0) {
        sleep(5);
        MPI_Comm_connect(getenv("PORT"), MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
    } else if (strcmp(name, "parent") == 0) {
        MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                       MPI_ERRCODES_IGNORE);
    } else {
        MPI_Comm_get_parent(&other);
        sleep(5);
    }
    MPI_Barrier(other);
    MPI_Comm_disconnect(&other);
}

int main(int argc, char **argv) {
    const char *name = argv[argc - 1];
    int threads = strstr(name, "thread") != NULL, provided;
    MPI_Init_thread(NULL, NULL, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(name, "wrong-tag") == 0) {
        if (rank == 1)
            send(0, 4);
        receive(1 - rank, 5);
    } else if (strcmp(name, "both-send") == 0) {
        MPI_Send(large, sizeof large, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
    } else if (strcmp(name, "left-behind") == 0) {
        if (rank == 0)
            receive(MPI_ANY_SOURCE, 0);
    } else if (strcmp(name, "family") == 0) {
        MPI_Comm other;
        MPI_Comm_get_parent(&other);
        if (other == MPI_COMM_NULL)
            MPI_Comm_spawn(argv[0], argv + 1, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                           MPI_ERRCODES_IGNORE);
        MPI_Recv(NULL, 0, MPI_INT, 0, 8, other, MPI_STATUS_IGNORE);
    } else if (strcmp(name, "ring") == 0) {
        receive((rank + 1) % 5, 0);
    } else if (strcmp(name, "probe") == 0) {
        if (rank == 1)
            MPI_Probe(0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        send(1, 3);
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (strcmp(name, "all-threads") == 0) {
        pthread_t thread;
        pthread_create(&thread, NULL, receive_aside, NULL);
        receive(1 - rank, 0);
    } else if (strstr("server client parent child", name)) {
        await_other_job(name, argv[0]);
    } else if (strcmp(name, "slow-rank") == 0) {
        if (rank == 1)
            sleep(5);
        MPI_Barrier(MPI_COMM_WORLD);
    } else if (strcmp(name, "stopped-rank") == 0) {
        stop_rank();
    } else {
        pthread_t thread;
        if (rank == 0)
            start_late(&thread);
        receive(1 - rank, 0);
        if (rank == 0)
            pthread_join(thread, NULL);
        else
            send(0, 0);
    }
    MPI_Finalize();
    if (rank == 0)
        puts("finished");
}
