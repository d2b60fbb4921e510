/* Each rank writes its number into ranks.nc. */
#include <mpi.h>
#include <pnetcdf.h>

int main(void) {
    int rank, size, file, dimension, variable;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    return ncmpi_create(MPI_COMM_WORLD, "ranks.nc", NC_CLOBBER, MPI_INFO_NULL, &file) || ncmpi_def_dim(file, "x", size, &dimension) ||
           ncmpi_def_var(file, "rank", NC_INT, 1, &dimension, &variable) || ncmpi_enddef(file) ||
           ncmpi_put_var1_int_all(file, variable, &(MPI_Offset){rank}, &rank) || ncmpi_close(file) || MPI_Finalize();
}
