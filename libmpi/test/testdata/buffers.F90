! Receives into BUFFER, whose elements have 4 bytes, and checks it and the arrays' addresses.
program buffers
  use mpi_f08
  implicit none
  type particle
    real :: first = 0, x = 0, v(2) = 0
    character(4) :: name = ''
  end type
  type holder
    type(particle), allocatable :: p(:)
  end type
  type(particle), allocatable, target, asynchronous :: p(:)
  type(particle), pointer, asynchronous :: pointed(:)
  type(holder), target, asynchronous :: outer
  complex, allocatable, asynchronous :: z(:)
  character(4), allocatable, asynchronous :: words(:)
  real, pointer, asynchronous :: q(:), row(:)
  integer(1) :: sent(8) = [65_1, 66_1, 67_1, 68_1, 69_1, 70_1, 71_1, 72_1]
  integer(8) :: addresses(4)
  type(MPI_Request) :: request

  allocate (p(4), pointed(4), outer%p(4), z(4), words(4))
  addresses = [loc(p), loc(pointed), loc(outer%p), loc(z)]
  q => p%x
  row(2:) => p(2)%v
  call MPI_Init()
  call MPI_Irecv(BUFFER, &
                 8, MPI_BYTE, 0, 0, MPI_COMM_SELF, request)
  call MPI_Send(sent, 8, MPI_BYTE, 0, 0, MPI_COMM_SELF)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  if (any(addresses /= [loc(p), loc(pointed), loc(outer%p), loc(z)])) error stop 'an array has moved'
  if (any(transfer([BUFFER], sent, 8) /= sent)) error stop 'the data is elsewhere'
  call MPI_Finalize()
end
