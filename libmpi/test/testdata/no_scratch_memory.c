/* A call that cannot get scratch memory returns MPI_ERR_NO_MEM, and leaves the rank fit to go on.
 * ranks: 2 */
#include <sys/mman.h>

#include "limit.h"

enum { COUNT = 1 << 28, FEW = 1 << 21 };

/* The copy in external32 of all the data cannot be had, and that of a part can, again and again. */
static void convert(MPI_File file, int *data) {
    MPI_Request request;
    FAILS(MPI_File_write_at(file, 0, data, COUNT, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
    FAILS(MPI_File_read_at_all(file, 0, data, COUNT, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
    for (int i = 0; i < 30; i++) {
        EQUAL(MPI_File_read_at(file, 0, data, COUNT / 32, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
        CHECK(MPI_File_iread_at(file, -1, data, COUNT / 32, MPI_INT, &request) != MPI_SUCCESS);
    }
    EQUAL(MPI_File_close(&file), MPI_SUCCESS);
}

int main(void) {
    start();
    return_errors();
    MPI_Comm world = MPI_COMM_WORLD;
    int *data = mmap(NULL, COUNT * sizeof(int), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(data != MAP_FAILED);
    char name[] = "/tmp/covey-scratch-XXXXXX";
    CHECK(close(mkstemp(name)) == 0);
    MPI_File file;
    EQUAL(MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file), MPI_SUCCESS);
    EQUAL(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL), MPI_SUCCESS);
    MPI_Barrier(world);
    limit_address_space(768 << 20); /* new threads and a network library take some of it */
    convert(file, data);
    FAILS(MPI_Sendrecv_replace(data, COUNT, MPI_INT, 1 - rank, 0, 1 - rank, 0, world, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
    /* Rank 0 needs no scratch memory here, and may hear of rank 1's error. */
    int class = class_of(MPI_Scan(MPI_IN_PLACE, data, COUNT, MPI_INT, MPI_SUM, world));
    CHECK(class == MPI_ERR_NO_MEM || rank == 0);

    data[FEW - 1] = rank + 1;
    EQUAL(MPI_Sendrecv_replace(data, FEW, MPI_INT, 1 - rank, 0, 1 - rank, 0, world, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EQUAL(data[FEW - 1], 2 - rank);
    EQUAL(MPI_Scan(MPI_IN_PLACE, data, FEW, MPI_INT, MPI_SUM, world), MPI_SUCCESS);
    EQUAL(data[FEW - 1], 2 + rank);
    return finish();
}
