! The statuses that sentinels.h has for mpi_f08.
      common /mpirs/ MPI_STATUS_IGNORE
      common /mpirss/ MPI_STATUSES_IGNORE
      bind(c, name='MPIR_F08_MPI_STATUS_IGNORE_OBJ') :: /mpirs/
      bind(c, name='MPIR_F08_MPI_STATUSES_IGNORE_OBJ') :: /mpirss/
