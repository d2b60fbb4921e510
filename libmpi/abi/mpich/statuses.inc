! The statuses lie in the common blocks of sentinels.inc.
      equivalence (MPI_STATUS_IGNORE, MPIR_STATUS_ROOM)
      equivalence (MPI_STATUSES_IGNORE, MPIR_STATUSES_ROOM)
