// Makes one collective call in each of its forms.
#ifndef FORMS_H
#define FORMS_H

#include "check.h"

enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
static enum form form;

// `Name` and `name` are the call's name without MPI_, and `suffix` is empty or _c.
#define CALL_AS(suffix, Name, name, ...)                                                           \
    do {                                                                                           \
        MPI_Request request_ = MPI_REQUEST_NULL;                                                   \
        if (form == BLOCKING)                                                                      \
            MPI_##Name##suffix(__VA_ARGS__);                                                       \
        if (form == NONBLOCKING)                                                                   \
            MPI_I##name##suffix(__VA_ARGS__, &request_);                                           \
        if (form == PERSISTENT) {                                                                  \
            MPI_##Name##_init##suffix(__VA_ARGS__, MPI_INFO_NULL, &request_);                      \
            MPI_Start(&request_);                                                                  \
        }                                                                                          \
        MPI_Wait(&request_, MPI_STATUS_IGNORE);                                                    \
        if (form == PERSISTENT)                                                                    \
            MPI_Request_free(&request_);                                                           \
    } while (0)

#define CALL(...) CALL_AS(, __VA_ARGS__)
#define CALL_C(...) CALL_AS(_c, __VA_ARGS__)

#endif
