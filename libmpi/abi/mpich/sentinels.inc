! The common blocks of sentinels.h, but for those of statuses.
      integer MPIR_STATUS_ROOM(5), MPIR_STATUSES_ROOM(5)
      common /mpipriv1/ MPI_BOTTOM, MPI_IN_PLACE, MPIR_STATUS_ROOM
      common /mpipriv2/ MPIR_STATUSES_ROOM, MPI_ERRCODES_IGNORE
      common /mpiprivc/ MPI_ARGVS_NULL, MPI_ARGV_NULL
      common /mpifcmb5/ MPI_UNWEIGHTED
      common /mpifcmb9/ MPI_WEIGHTS_EMPTY
      common /mpifcmba/ MPI_BUFFER_AUTOMATIC
