/* Rank 1 fails after MPI_Finalize, while rank 0 waits for it in a session. */
#include <mpi.h>
#include <stddef.h>

int main(void) {
    int rank;
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "after", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    if (rank == 1) MPI_Session_finalize(&session);
    MPI_Finalize();
    if (rank == 1) return 3;
    return MPI_Recv(NULL, 0, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
}
