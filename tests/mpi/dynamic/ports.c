// mpi: ranks=3
// Ports, service names and their errors, within one job.
#include "across.h"

#include <unistd.h>

int main(void) {
    MPI_Init(NULL, NULL);
    int serves = world_rank() == 0, pid = getpid();
    char port[MPI_MAX_PORT_NAME], service[32];
    MPI_Comm half, inter;
    MPI_Comm_split(MPI_COMM_WORLD, serves, 0, &half);
    MPI_Comm_set_errhandler(half, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Bcast(&pid, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(service, sizeof service, "a service %d", pid);

    if (serves) {
        CHECK_ERROR(MPI_Lookup_name(service, MPI_INFO_NULL, port), MPI_ERR_NAME);
        CHECK_ERROR(MPI_Open_port(MPI_INFO_NULL, port), MPI_SUCCESS);
        CHECK_ERROR(MPI_Publish_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (!serves) {
        MPI_Info hints;
        MPI_Info_create(&hints);
        MPI_Info_set(hints, "timeout", "1");
        CHECK_ERROR(MPI_Lookup_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
        CHECK_ERROR(MPI_Comm_connect(port, hints, 1, half, &inter), MPI_ERR_PORT);
        CHECK(inter == MPI_COMM_NULL);
        CHECK_ERROR(MPI_Comm_connect("nonsense", hints, 0, half, &inter), MPI_ERR_PORT);
        CHECK_ERROR(MPI_Comm_accept(port, hints, 0, half, &inter), MPI_ERR_PORT);
        MPI_Info_free(&hints);
    }
    MPI_Barrier(MPI_COMM_WORLD);

    // The call that timed out is first in line, and must be passed over.
    CHECK_ERROR((serves ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, half, &inter),
                MPI_SUCCESS);
    check_across(inter, serves ? 2 : 1, serves);
    MPI_Comm_disconnect(&inter);

    if (serves) {
        CHECK_ERROR(MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
        CHECK_ERROR(MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_ERR_SERVICE);
        CHECK_ERROR(MPI_Close_port(port), MPI_SUCCESS);
        CHECK_ERROR(MPI_Close_port(port), MPI_ERR_PORT);
        CHECK_ERROR(MPI_Comm_join(-1, &inter), MPI_ERR_ARG);
    } else {
        CHECK_ERROR(MPI_Comm_connect(port, MPI_INFO_NULL, 0, half, &inter), MPI_ERR_PORT);
    }
    MPI_Comm_free(&half);
    return MPI_Finalize();
}
