/* What it takes to convert an array of handles or indices. */
#include <stdio.h>

#include "fortran.h"

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory) {
        fprintf(stderr, "covey: no memory for %zu elements of %zu bytes in a call from Fortran\n", count, size);
        exit(MPI_ERR_NO_MEM);
    }
    return memory;
}

void count_from_one(int count, MPI_Fint *indices) {
    for (int i = 0; i < count; i++)
        if (indices[i] != MPI_UNDEFINED) indices[i]++;
}

/* With a null communicator these answer 0, and the program's own call reports the error. */

int count_peers(MPI_Comm comm) {
    int inter, size = 0;
    if (comm == MPI_COMM_NULL || PMPI_Comm_test_inter(comm, &inter) != MPI_SUCCESS) return 0;
    (inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &size);
    return size;
}

int count_neighbors(MPI_Comm comm, bool outgoing) {
    int topology, in = 0, out = 0, rank, weighted;
    if (comm == MPI_COMM_NULL || PMPI_Topo_test(comm, &topology) != MPI_SUCCESS) return 0;
    if (topology == MPI_CART) {
        PMPI_Cartdim_get(comm, &in);
        return 2 * in;
    }
    if (topology == MPI_GRAPH) {
        PMPI_Comm_rank(comm, &rank);
        PMPI_Graph_neighbors_count(comm, rank, &in);
        return in;
    }
    if (topology == MPI_DIST_GRAPH) PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    return outgoing ? out : in;
}
