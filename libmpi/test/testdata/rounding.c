/* Reductions and accumulates obey the caller's rounding mode, whichever thread computes them.
 * ranks: 2 */
#include <fenv.h>

#include "check.h"

/* Rank 0 is outside MPI when rank 1's operand comes. */
static void wait_late(MPI_Request *request) {
    if (rank == 0) usleep(20000);
    MPI_Wait(request, MPI_STATUS_IGNORE);
}

static void start_late(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) usleep(2000);
}

int main(void) {
    start();
    double mine = rank ? 1e-30 : 1, sum, cell = 1;
    long double long_mine = mine, long_sum;
    MPI_Request request;
    MPI_Win win;
    MPI_Win_create(&cell, sizeof cell, sizeof cell, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Ibarrier(MPI_COMM_WORLD, &request); /* any background thread starts in the default mode */
    wait_late(&request);
    fesetround(FE_UPWARD);

    start_late();
    MPI_Iallreduce(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    wait_late(&request);
    CHECK(sum > 1);
    start_late();
    MPI_Iallreduce(&long_mine, &long_sum, 1, MPI_LONG_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
    wait_late(&request);
    CHECK(long_sum > 1);

    MPI_Allreduce_init(&mine, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int i = 0; i < 20; i++) { /* the last few go through shared memory */
        start_late();
        MPI_Start(&request);
        wait_late(&request);
        CHECK(sum > 1);
    }
    MPI_Request_free(&request);

    if (rank == 0) {
        usleep(20000);
    } else {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Accumulate(&mine, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, MPI_SUM, win);
        MPI_Win_unlock(0, win);
    }
    MPI_Win_free(&win);
    CHECK(rank == 1 || cell > 1);
    return finish();
}
