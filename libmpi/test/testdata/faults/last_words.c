/* A message that has arrived is received, though its sender is known to be lost. It needs two ranks. */
#include <mpi.h>
#include <signal.h>

#include "check.h"

int main(void) {
    int word = 7, lost = 0;
    start();
    return_errors();
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) MPI_Send(&word, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        raise(SIGKILL);
    }
    MPI_Send(NULL, 0, MPI_INT, 1, 1, MPI_COMM_WORLD);
    while (!lost) MPIX_Comm_ack_failed(MPI_COMM_WORLD, 1, &lost);
    word = 0;
    EQUAL(MPI_Recv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPI_SUCCESS);
    EQUAL(word, 7);
    FAILS(MPI_Recv(&word, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    finish();
    puts("survived");
    return 0;
}
