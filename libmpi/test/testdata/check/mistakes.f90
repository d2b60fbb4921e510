! Each case is a faulty program and, unless faulty is set, its corrected twin. check_test.go
! describes the comments.
program mistakes
  use mpi_f08
  implicit none
  character(16) :: name
  logical :: faulty
  integer :: rank
  integer, asynchronous :: a(8) = 0, b(8) = 0
  type(MPI_Request) :: request
  type(MPI_Comm) :: copy

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call get_command_argument(1, name)
  faulty = command_argument_count() > 1
  select case (name)
! case root: 2
! > Ranks give different roots to a collective call:
! >   rank 0: MPI_Bcast at @root gives root 0
! >   rank 1: MPI_Bcast at @root gives root 1
  case ('root')
    call MPI_Bcast(a, 8, MPI_INTEGER, merge(rank, 0, faulty), MPI_COMM_WORLD) ! @root
! case type: 2
! > Types do not match between a send and its receive:
! >   rank 0: MPI_Send at @send sends MPI_INTEGER
! >   rank 1: MPI_Recv at @recv receives MPI_REAL
  case ('type')
    if (rank == 0) call MPI_Send(a, 8, MPI_INTEGER, 1, 0, MPI_COMM_WORLD) ! @send
    if (rank == 1) call MPI_Recv(b, 8, merge(MPI_REAL, MPI_INTEGER, faulty), 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ! @recv
! case buffering: 2
! >   rank 0: MPI_Send at @first, a send to rank 1
! > it relies on buffering.
  case ('buffering')
    if (faulty .or. rank == 0) call MPI_Send(a, 8, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD) ! @first
    if (faulty .or. rank == 1) call MPI_Recv(b, 8, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
! case changed: 2
! > A buffer was changed while a request owned it:
! >   ranks 0-1: MPI_Isend at @isend starts the request
  case ('changed')
    call MPI_Isend(a, 4, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, request) ! @isend
    a(merge(4, 5, faulty)) = 1
    call MPI_Recv(b, 4, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
! case handle: 2
! > Warning. A handle was never freed:
! >   ranks 0-1: MPI_Comm_dup at @dup makes it
  case ('handle')
    call MPI_Comm_dup(MPI_COMM_WORLD, copy) ! @dup
    if (.not. faulty) call MPI_Comm_free(copy)
! case section: 2
! > A request was never completed or freed:
! >   rank 0: MPI_Isend at @section starts it
  case ('section')
    if (rank == 0) call MPI_Isend(a(1:8:2), 4, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, request) ! @section
    if (rank == 1) call MPI_Recv(b(2:8:2), 4, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    if (rank == 0 .and. .not. faulty) call MPI_Wait(request, MPI_STATUS_IGNORE)
  case default
    error stop 2
  end select
  call MPI_Finalize()
end program
