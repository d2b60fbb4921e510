! What mpif.h and both modules declare alike. These lines, like those of
! mpif.inc, are the same in fixed and in free form.
      integer, parameter :: MPI_INTEGER_KIND = 4
      integer, parameter :: MPI_OFFSET_KIND = 8
      integer, parameter :: MPI_COUNT_KIND = 8
! MPI-3 removed these three, and no datatype has them.
      integer, parameter :: MPI_COMBINER_HVECTOR_INTEGER = 151
      integer, parameter :: MPI_COMBINER_HINDEXED_INTEGER = 152
      integer, parameter :: MPI_COMBINER_STRUCT_INTEGER = 153
! The library knows each of these variables by its address.
      integer MPI_BOTTOM, MPI_IN_PLACE, MPI_BUFFER_AUTOMATIC
      integer MPI_ERRCODES_IGNORE(1)
      integer MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)
      character MPI_ARGV_NULL(1), MPI_ARGVS_NULL(1, 1)
