/* More thread-local data than a thread's usual stack holds, as OpenMP's threadprivate arrays are. */
#include "check.h"

_Thread_local char data[12 << 20];

int main(void) {
    start();
    data[sizeof data - 1] = 1;
    MPI_Allreduce(MPI_IN_PLACE, data + sizeof data - 1, 1, MPI_CHAR, MPI_SUM, MPI_COMM_WORLD);
    EQUAL(data[sizeof data - 1], size);
    return finish();
}
