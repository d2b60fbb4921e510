/* A spawned rank crashes. A gather then fails on its root alone, which goes on to other work, as it may
 * between two steps of a constructor. The other rank's next collective must not wait for it. */
#include <signal.h>

#include "check.h"

int main(int argc, char **argv) {
    MPI_Comm other, all;
    int ranks[3];
    start();
    MPI_Comm_get_parent(&other);
    int child = other != MPI_COMM_NULL;
    if (!child) MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Intercomm_merge(other, child, &all);
    MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
    MPI_Barrier(MPI_COMM_WORLD);
    if (child) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, all, MPI_STATUS_IGNORE);
        raise(SIGKILL);
    }
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 2, 0, all);
    EQUAL(class_of(MPI_Gather(&rank, 1, MPI_INT, ranks, 1, MPI_INT, 0, all)), rank == 0 ? MPI_ERR_PROC_ABORTED : MPI_SUCCESS);
    if (rank == 1) EQUAL(class_of(MPI_Bcast(ranks, 1, MPI_INT, 0, all)), MPI_ERR_PROC_ABORTED);
    MPI_Barrier(MPI_COMM_WORLD);
    printf("rank %d has gone on\n", rank);
    return finish();
}
