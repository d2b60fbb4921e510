/* A write that the last rank's cache accepts, and that the disk then has no room for, is reported. */
#include <fcntl.h>

#include "file.h"

static char data[2 << 20];

/* Returns whether the write failed. */
static int overfill(const char *name, MPI_File *f) {
    EQUAL(MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL, f), MPI_SUCCESS);
    return MPI_File_write_at_all(*f, 0, data, rank == size - 1 ? sizeof data : 0, MPI_CHAR, MPI_STATUS_IGNORE) != MPI_SUCCESS;
}

int main(void) {
    MPI_File f;
    start();
    memset(data, 1, sizeof data);
    CHECK(overfill("/srv/small/file", &f)); /* NFS has no cache in the way */
    MPI_File_close(&f);

    CHECK(!overfill("/srv/failing/file", &f));
    /* This stands for the kernel's own writeback, which comes after half a minute. */
    if (rank == 0) CHECK(fsync(open("/srv/failing/file", O_RDONLY)) != 0);
    MPI_Barrier(MPI_COMM_WORLD);
    int class = class_of(MPI_File_close(&f));
    CHECK(class == MPI_ERR_IO || class == MPI_ERR_NO_SPACE);
    return finish();
}
