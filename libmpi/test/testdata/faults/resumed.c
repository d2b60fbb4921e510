/* A rank that has ended its last session may exit. Once it uses MPI again, its death is a loss. It needs three ranks. */
#include <mpi.h>
#include <signal.h>

#include "check.h"

static void use_a_session(void) {
    MPI_Session session;
    MPI_Group all;
    MPI_Comm c;
    int out[3] = {0}, in[3];
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
    MPI_Comm_create_from_group(all, "resumed", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &c);
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, c);
    MPI_Comm_free(&c);
    MPI_Group_free(&all);
    MPI_Session_finalize(&session);
}

int main(void) {
    MPI_Group failed;
    int flag = 1, count;
    use_a_session();
    start();
    return_errors();
    MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
    if (rank == 2) raise(SIGKILL);
    FAILS(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    MPIX_Comm_get_failed(MPI_COMM_WORLD, &failed);
    MPI_Group_size(failed, &count);
    EQUAL(count, 1);
    finish();
    puts("survived");
    return 0;
}
