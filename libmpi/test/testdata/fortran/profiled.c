/* A profiler in C, for profiled.f90. */
#include <mpi.h>

extern int seen;

int MPI_Barrier(MPI_Comm comm) { return seen++, PMPI_Barrier(comm); }

int MPI_Comm_get_attr(MPI_Comm comm, int keyval, void *value, int *flag) { return seen++, PMPI_Comm_get_attr(comm, keyval, value, flag); }

int MPI_Isend(const void *buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm, MPI_Request *request) {
    return seen++, PMPI_Isend(buf, count, type, dest, tag, comm, request);
}
