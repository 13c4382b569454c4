// Checks for the MPI tests. One that fails prints its place and ends the job.
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 3, 4), noreturn)) static inline void
check_failed(const char *file, int line, const char *format, ...) {
    char text[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    const char *rank = getenv("PMI_RANK"), *name = strrchr(file, '/');
    fprintf(stderr, "rank %s: %s:%d: %s\n", rank ? rank : "0", name ? name + 1 : file, line, text);
    exit(1);
}

// Fails with a message in printf's format.
#define FAIL(...) check_failed(__FILE__, __LINE__, __VA_ARGS__)

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

// For integers.
#define CHECK_EQ(actual, expected)                                                                 \
    do {                                                                                           \
        long long actual_ = (long long)(actual), expected_ = (long long)(expected);                \
        if (actual_ != expected_)                                                                  \
            FAIL("%s is %lld, not %lld", #actual, actual_, expected_);                             \
    } while (0)

#define CHECK_STR(actual, expected)                                                                \
    do {                                                                                           \
        const char *actual_ = (actual), *expected_ = (expected);                                   \
        if (strcmp(actual_, expected_) != 0)                                                       \
            FAIL("%s is \"%s\", not \"%s\"", #actual, actual_, expected_);                         \
    } while (0)

// The call must return an error of this class; its handler must be MPI_ERRORS_RETURN.
#define CHECK_ERROR(call, expected)                                                                \
    do {                                                                                           \
        int class_;                                                                                \
        MPI_Error_class((call), &class_);                                                          \
        if (class_ != (expected))                                                                  \
            FAIL("%s gave error class %d, not %s", #call, class_, #expected);                      \
    } while (0)

// Ends a test that cannot run here. Every rank must call it.
#define SKIP(why) (puts(why), exit(77))

static inline int world_rank(void) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

static inline int world_size(void) {
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return size;
}

#endif
