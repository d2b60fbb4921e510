! What mpif.h and the mpi module declare alike.
! The library takes INTEGERs of 4 bytes, and mpif.h cannot check the
! arguments. So the next line is an error with -fdefault-integer-8.
      integer, parameter :: MPI_NO_DEFAULT_INTEGER_8 = iand(0, 0_4)
      logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .false.
      logical, parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = .false.
      integer MPI_STATUS_IGNORE(MPI_STATUS_SIZE)
      integer MPI_STATUSES_IGNORE(MPI_STATUS_SIZE, 1)
      external MPI_DUP_FN, MPI_NULL_COPY_FN, MPI_NULL_DELETE_FN
      external MPI_COMM_DUP_FN, MPI_TYPE_DUP_FN, MPI_WIN_DUP_FN
      external MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN
      external MPI_TYPE_NULL_COPY_FN, MPI_TYPE_NULL_DELETE_FN
      external MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN
      external MPI_CONVERSION_FN_NULL
