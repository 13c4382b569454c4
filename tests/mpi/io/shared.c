// mpi: ranks=3
// The shared pointer moves while rank 0 is outside MPI, and leaves no file behind.
#include "check.h"
#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

int main(void) {
    MPI_Init(NULL, NULL);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    int rank = world_rank(), mode = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL,
        all[23];
    MPI_File file;
    MPI_Offset position;
    MPI_File_open(MPI_COMM_WORLD, "journal", mode, MPI_INFO_NULL, &file);
    for (int i = 0; rank > 0 && i < 10; i++)
        MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    for (struct stat log = {0}; rank == 0 && log.st_size < 20 * 4; usleep(1000))
        stat("journal", &log);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_get_position_shared(file, &position);
    CHECK_EQ(position, 3);
    MPI_File_close(&file);

    mode = MPI_MODE_RDONLY | MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File_open(MPI_COMM_WORLD, "journal", mode, MPI_INFO_NULL, &file);
    MPI_File_get_amode(file, &all[0]);
    CHECK_EQ(all[0], mode);
    MPI_File_seek(file, -(MPI_Offset)sizeof all, MPI_SEEK_CUR);
    MPI_File_read(file, all, 23, MPI_INT, MPI_STATUS_IGNORE);
    int sum = 0;
    for (int i = 0; i < 20; i++)
        sum += all[i];
    CHECK(sum == 30 && all[20] == 0 && all[21] == 1 && all[22] == 2);
    MPI_File_close(&file);

    DIR *here = opendir(".");
    for (struct dirent *entry; (entry = readdir(here));)
        CHECK(!strstr(entry->d_name, "journal"));
    closedir(here);
    return MPI_Finalize();
}
