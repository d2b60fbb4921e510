! The library frees what it allocates for attributes and for copies of sections. The other half is memory.c.
! ranks: 1
program memory
  use mpi_f08
  implicit none
  integer, parameter :: rounds = 2000
  integer(8), external :: heap_in_use
  integer(8) :: before
  integer :: key, i

  call MPI_Init()
  call make_key(key)
  call churn(0)
  before = heap_in_use()
  do i = 1, rounds
    call churn(i)
  end do
  call check(heap_in_use() - before < 8*rounds, 'the heap does not grow')
  call MPI_Finalize()
contains
  subroutine churn(round)
    integer, intent(in) :: round
    integer, save, asynchronous :: a(2, 2) = 0
    integer :: pair(2)
    integer(MPI_ADDRESS_KIND) :: value
    logical :: found
    type(MPI_Comm) :: child
    type(MPI_Request) :: request
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, int(round, MPI_ADDRESS_KIND))
    call MPI_Comm_dup(MPI_COMM_SELF, child)
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, -1_MPI_ADDRESS_KIND)
    call MPI_Comm_get_attr(child, key, value, found)
    call check(found .and. value == round, 'an attribute outlives its original')
    call MPI_Comm_free(child)

    call MPI_Issend(a(1, :), 1, MPI_2INTEGER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Request_free(request)
    call MPI_Recv(pair, 1, MPI_2INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call MPI_Send_init(a(1, :), 1, MPI_2INTEGER, 0, 0, MPI_COMM_SELF, request)
    a(1, :) = round
    call MPI_Start(request)
    call MPI_Recv(pair, 1, MPI_2INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check(all(pair == round), 'a start copies the section again')
    call MPI_Request_free(request)
  end subroutine
end
