! A profiler replaces a specific procedure, which has no BIND(C), and passes the buffer on.
! ranks: 1
subroutine MPI_Irecv_f08ts(buf, count, datatype, source, tag, comm, request, ierror)
  use mpi_f08, replaced => MPI_Irecv_f08ts
  implicit none
  type(*), asynchronous :: buf(..)
  integer, intent(in) :: count, source, tag
  type(MPI_Datatype), intent(in) :: datatype
  type(MPI_Comm), intent(in) :: comm
  type(MPI_Request), intent(out) :: request
  integer, optional, intent(out) :: ierror
  integer :: elements
  common /seen/ elements
  elements = size(buf)
  call PMPI_Irecv(buf, count, datatype, source, tag, comm, request, ierror)
end

program profiler
  use mpi_f08
  implicit none
  type cell
    character(2) :: other
    character(3) :: word
  end type
  type(cell), asynchronous :: cells(2) = cell('..', '...')
  type(MPI_Request) :: request
  integer :: elements
  common /seen/ elements
  call MPI_Init()
  call MPI_Irecv(cells%word, 6, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, request)
  call MPI_Send('abcdef', 6, MPI_CHARACTER, 0, 0, MPI_COMM_SELF)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call equal(elements, 2, 'the size that the profiler saw')
  call check(all(cells%word == ['abc', 'def']) .and. all(cells%other == '..'), 'the data arrives through the profiler')
  call MPI_Irecv(cells(1)%word, 3, MPI_CHARACTER, MPI_PROC_NULL, 0, MPI_COMM_SELF, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call equal(elements, 1, 'the size that the profiler saw of a buffer with no gaps')
  call MPI_Finalize()
end
