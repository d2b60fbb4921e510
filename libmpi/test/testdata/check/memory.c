/* Under --check, finished requests and freed handles leave nothing behind. */
#include <sys/resource.h>

#include "check.h"

static long peak_kib_after(int rounds) {
    for (int i = 0; i < rounds; i++) {
        int in, sum;
        MPI_Comm comm;
        MPI_Datatype type;
        MPI_Request requests[3];
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Type_dup(MPI_INT, &type);
        MPI_Irecv(&in, 1, type, 0, 0, comm, &requests[0]);
        MPI_Isend(&i, 1, type, 0, 0, comm, &requests[1]);
        MPI_Iallreduce(&i, &sum, 1, MPI_INT, MPI_SUM, comm, &requests[2]);
        MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
        MPI_Type_free(&type);
        MPI_Comm_free(&comm);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

int main(void) {
    start();
    long before = peak_kib_after(5000), growth = peak_kib_after(30000) - before;
    if (growth > 15000) FAIL("memory grew by %ld KiB", growth);
    return finish();
}
