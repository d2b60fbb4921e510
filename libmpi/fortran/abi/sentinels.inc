! The common blocks of sentinels.h, but for those of statuses.
      common /covey_bottom/ MPI_BOTTOM
      common /covey_in_place/ MPI_IN_PLACE
      common /covey_buffer_automatic/ MPI_BUFFER_AUTOMATIC
      common /covey_errcodes_ignore/ MPI_ERRCODES_IGNORE
      common /covey_unweighted/ MPI_UNWEIGHTED
      common /covey_weights_empty/ MPI_WEIGHTS_EMPTY
      common /covey_argv_null/ MPI_ARGV_NULL
      common /covey_argvs_null/ MPI_ARGVS_NULL
