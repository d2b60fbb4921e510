/* A call that cannot get scratch memory returns MPI_ERR_NO_MEM, and leaves the rank fit to go on.
 * ranks: 2 */
#include <sys/mman.h>
#include <sys/resource.h>

#include "check.h"

enum { COUNT = 1 << 28, FEW = 1 << 21 };

/* Leaves room for 256 MiB more than the process has mapped. */
static void limit_address_space(void) {
    long pages;
    struct rlimit limit;
    FILE *statm = fopen("/proc/self/statm", "r");
    CHECK(statm && fscanf(statm, "%ld", &pages) == 1);
    fclose(statm);
    getrlimit(RLIMIT_AS, &limit);
    limit.rlim_cur = pages * sysconf(_SC_PAGESIZE) + (256 << 20);
    EQUAL(setrlimit(RLIMIT_AS, &limit), 0);
}

int main(void) {
    start();
    return_errors();
    MPI_Comm world = MPI_COMM_WORLD;
    int *data = mmap(NULL, COUNT * sizeof(int), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(data != MAP_FAILED);
    MPI_Barrier(world);
    limit_address_space();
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
