/* Counts that differ are an error however far apart, and the communicator works afterwards.
 * ranks: 2 5 */
#include "check.h"

enum { LONG = 1 << 18 };
static int out[5 * LONG], in[5 * LONG];

/* Some rank must have failed, and none with a class that is not about counts. */
static void some_failed(int code) {
    int class = class_of(code), failed = code != MPI_SUCCESS;
    CHECK(class == MPI_SUCCESS || class == MPI_ERR_COUNT || class == MPI_ERR_TRUNCATE);
    EQUAL(MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD), MPI_SUCCESS);
    CHECK(failed > 0 && failed <= size);
}

int main(void) {
    start();
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request request;
    return_errors();
    for (int round = 0; round < 2; round++) {
        int count = (rank == 1) == round ? 1 : LONG;
        int code = MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, world);
        CHECK(code != MPI_SUCCESS);
        some_failed(code);
        some_failed(MPI_Bcast(in, count, MPI_INT, 0, world));
        some_failed(MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, world));
        MPI_Ireduce(out, in, count, MPI_INT, MPI_SUM, 0, world, &request);
        some_failed(MPI_Wait(&request, MPI_STATUS_IGNORE));
        MPI_Allreduce_init(out, in, count, MPI_INT, MPI_SUM, world, MPI_INFO_NULL, &request);
        for (int i = 0; i < 2; i++) {
            MPI_Start(&request);
            some_failed(MPI_Wait(&request, MPI_STATUS_IGNORE));
        }
        MPI_Request_free(&request);
        /* In the second round, short calls go through shared memory. */
        for (int i = 0; i < 20; i++) EQUAL(MPI_Barrier(world), MPI_SUCCESS);
    }

    /* Two ranks each expect a block that the other thinks is empty. */
    int sends[5] = {0}, receives[5] = {0}, places[5] = {0};
    if (rank < 2) receives[1 - rank] = 1;
    some_failed(MPI_Alltoallv(out, sends, places, MPI_INT, in, receives, places, MPI_INT, world));
    return finish();
}
