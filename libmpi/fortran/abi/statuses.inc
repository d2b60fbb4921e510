! The common blocks of the statuses in sentinels.h.
      common /covey_status_ignore/ MPI_STATUS_IGNORE
      common /covey_statuses_ignore/ MPI_STATUSES_IGNORE
