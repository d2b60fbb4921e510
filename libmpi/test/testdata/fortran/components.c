#include <mpi.h>

void start_in_c_(MPI_Fint *request) { MPI_Start(&(MPI_Request){MPI_Request_f2c(*request)}); }

void wait_in_c_(MPI_Fint *request) {
    MPI_Request handle = MPI_Request_f2c(*request);
    MPI_Wait(&handle, MPI_STATUS_IGNORE);
    *request = MPI_Request_c2f(handle);
}
