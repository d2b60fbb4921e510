! The common blocks of the statuses in sentinels.h.
      common /mpi_fortran_status_ignore/ MPI_STATUS_IGNORE
      common /mpi_fortran_statuses_ignore/ MPI_STATUSES_IGNORE
