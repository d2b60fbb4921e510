! Each of Fortran's three interfaces recovers from the loss of rank 1 of 2.
program calls
#if INTERFACE == 8
  use mpi_f08
  use mpi_f08_ext
  implicit none
  type(MPI_Comm) :: shrunk
  type(MPI_Group) :: failed
  type(MPI_Request) :: request
#else
#if INTERFACE == 90
  use mpi
  use mpi_ext
  implicit none
#else
  implicit none
  include 'mpif.h'
  include 'mpif-ext.h'
#endif
  integer :: shrunk, failed, request
#endif
  integer :: rank, n, e
  integer, asynchronous :: flag
  integer(MPI_ADDRESS_KIND) :: tolerant
  logical :: yes

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  if (rank == 1) stop
  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, e)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, tolerant, yes, e)
  if (.not. yes .or. tolerant /= 1) error stop 'attribute'
  flag = 6
  call MPIX_Comm_agree(MPI_COMM_WORLD, flag, e)
  if (e /= MPIX_ERR_PROC_FAILED .or. flag /= 6) error stop 'agree'
  call MPIX_Comm_get_failed(MPI_COMM_WORLD, failed, e)
  call MPI_Group_size(failed, n, e)
  if (n /= 1) error stop 'get_failed'
  call MPIX_Comm_ack_failed(MPI_COMM_WORLD, 2, n, e)
  call MPIX_Comm_iagree(MPI_COMM_WORLD, flag, request, e)
  call MPI_Wait(request, MPI_STATUS_IGNORE, e)
  if (e /= MPI_SUCCESS .or. flag /= 6 .or. n /= 1) error stop 'iagree'
  call MPIX_Comm_revoke(MPI_COMM_WORLD, e)
  call MPIX_Comm_is_revoked(MPI_COMM_WORLD, yes, e)
  call MPI_Barrier(MPI_COMM_WORLD, e)
  if (e /= MPIX_ERR_REVOKED .or. .not. yes) error stop 'revoke'
  call MPIX_Comm_shrink(MPI_COMM_WORLD, shrunk, e)
  call MPI_Comm_size(shrunk, n, e)
  if (n /= 1) error stop 'shrink'
  call MPI_Finalize(e)
  print '(a)', 'survived'
end program
