/* Open MPI's twin of libmpi/fortran/abi/sentinels.h. All its Fortran interfaces share these. */
#pragma once

#include <mpi.h>

#define EACH_BLOCK(X)                                                                                       \
    X(MPI_Fint, mpi_fortran_bottom_, 1) X(MPI_Fint, mpi_fortran_in_place_, 1)                               \
    X(MPI_Fint, mpi_fortran_status_ignore_, 6) X(MPI_Fint, mpi_fortran_statuses_ignore_, 6)                 \
    X(MPI_Fint, mpi_fortran_unweighted_, 1) X(MPI_Fint, mpi_fortran_weights_empty_, 1)                      \
    X(char, mpi_fortran_argv_null_, 1) X(char, mpi_fortran_argvs_null_, 1)                                  \
    X(MPI_Fint, mpi_fortran_errcodes_ignore_, 1) X(MPI_Fint, mpi_fortran_buffer_automatic_, 1)

#define DECLARE_BLOCK(type, name, length) extern __attribute__((visibility("default"))) type name[length];
EACH_BLOCK(DECLARE_BLOCK)

#define F_BOTTOM ((void *)mpi_fortran_bottom_)
#define F_IN_PLACE ((void *)mpi_fortran_in_place_)
#define F_BUFFER_AUTOMATIC ((void *)mpi_fortran_buffer_automatic_)
#define F_ERRCODES_IGNORE ((void *)mpi_fortran_errcodes_ignore_)
#define F_UNWEIGHTED ((void *)mpi_fortran_unweighted_)
#define F_WEIGHTS_EMPTY ((void *)mpi_fortran_weights_empty_)
#define F_STATUS_IGNORE ((void *)mpi_fortran_status_ignore_)
#define F_STATUSES_IGNORE ((void *)mpi_fortran_statuses_ignore_)
#define F08_STATUS_IGNORE F_STATUS_IGNORE
#define F08_STATUSES_IGNORE F_STATUSES_IGNORE
#define F_ARGV_NULL ((void *)mpi_fortran_argv_null_)
#define F_ARGVS_NULL ((void *)mpi_fortran_argvs_null_)

#define F_IS(name, p) ((p) == F_##name)
#define F_KEYVAL_OFFSET 0
