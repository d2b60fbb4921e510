/* Times fault tolerance, in any MPI that has it: an agreement with no failure, and the way from a rank's
 * SIGKILL to a shrunk communicator on the slowest survivor. All ranks must be on one host, for its clock.
 *
 *     mpicc -O2 bench/recovery.c -o recovery && mpirun --with-ft ulfm -n 2 ./recovery
 */
#include <mpi.h>
#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

enum { BATCHES = 20, AGREEMENTS = 500 };

static double now_us(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}

/* Returns the mean of the fastest batch. */
static double time_agreement(MPI_Comm comm) {
    double best = 1e30;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now_us();
        for (int i = 0, flag = 1; i < AGREEMENTS; i++) MPIX_Comm_agree(comm, &flag);
        double mean = (now_us() - start) / AGREEMENTS;
        if (mean < best) best = mean;
    }
    return best;
}

int main(void) {
    MPI_Comm comm, shrunk;
    int rank, size;
    MPI_Init(NULL, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    double agreement = time_agreement(comm), death = now_us() + 20000;
    MPI_Bcast(&death, 1, MPI_DOUBLE, size - 1, comm);
    if (rank == size - 1) {
        while (now_us() < death) continue;
        raise(SIGKILL);
    }
    while (MPI_Barrier(comm) == MPI_SUCCESS) continue;
    MPIX_Comm_revoke(comm);
    MPIX_Comm_shrink(comm, &shrunk);
    double recovery = now_us() - death;
    MPI_Allreduce(MPI_IN_PLACE, &recovery, 1, MPI_DOUBLE, MPI_MAX, shrunk);
    if (rank == 0) printf("%d ranks: agree %.2f us, SIGKILL to shrunk %.0f us\n", size, agreement, recovery);
    fflush(stdout);
    MPI_Finalize();
    return 0;
}
