! A call treats an array section as if its elements were packed, as Fortran's own assignment does.
! ranks: 1 3
program sections
  use mpi_f08
  implicit none
  integer, parameter :: side = 6
  integer :: rank, n, i

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, n)
  call random_init(repeatable=.true., image_distinct=.false.)
  do i = 1, 300
    call random_sections_move_like_packed_arrays
  end do
  call receives_may_share_a_section
  call persistent_reductions_see_new_values
  call other_kinds_of_array_work
  call windows_take_sections
  call impossible_sections_are_refused
  call MPI_Finalize()
contains
  integer function pick(low, high)
    integer, intent(in) :: low, high
    real :: x
    call random_number(x)
    pick = min(low + int(x*(high - low + 1)), high)
  end function

  subroutine random_sections_move_like_packed_arrays
    integer, target, asynchronous :: from(side, side, side), to(side, side, side)
    integer, target :: want(side, side, side)
    integer, allocatable :: sent(:), model(:)
    integer :: f(3), l(3), s(3), d, count, width
    type(MPI_Request) :: requests(2)
    type(MPI_Datatype) :: datatype
    do d = 1, 3
      f(d) = pick(1, side)
      l(d) = pick(1, side)
      s(d) = sign(pick(1, 3), l(d) - f(d))
    end do
    from = reshape([(d, d=1, side**3)], shape(from))
    to = -from
    want = to
    associate (source => from(f(3):l(3):s(3), f(1):l(1):s(1), f(2):l(2):s(2)), &
               got => to(f(1):l(1):s(1), f(2):l(2):s(2), f(3):l(3):s(3)), &
               wanted => want(f(1):l(1):s(1), f(2):l(2):s(2), f(3):l(3):s(3)))
      width = pick(1, 2) ! a pair may straddle a gap
      datatype = merge(MPI_INTEGER, MPI_2INTEGER, width == 1)
      count = pick(0, size(got)/width)
      sent = pack(source, .true.)
      model = pack(wanted, .true.)
      model(:count*width) = sent(:count*width)
      select case (pick(1, 4))
      case (1)
        call MPI_Sendrecv(source, count, datatype, 0, 0, got, count, datatype, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
      case (2)
        call MPI_Irecv(got, int(count, MPI_COUNT_KIND), datatype, modulo(rank - 1, n), 0, MPI_COMM_WORLD, requests(1))
        call MPI_Issend(source, count, datatype, modulo(rank + 1, n), 0, MPI_COMM_WORLD, requests(2))
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      case (3)
        call MPI_Iallreduce(source, got, count*width, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1))
        call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
        model(:count*width) = n*sent(:count*width)
      case (4)
        if (rank == 0) got = reshape(model, shape(got))
        call MPI_Bcast(got, count, datatype, 0, MPI_COMM_WORLD)
      end select
      wanted = reshape(model, shape(wanted))
    end associate
    call check(all(to == want), 'a section holds what was sent, and nothing else changes')
  end subroutine

  subroutine receives_may_share_a_section
    integer, asynchronous :: a(2, 4)
    type(MPI_Datatype) :: ends, middle
    type(MPI_Request) :: requests(2)
    logical :: done
    call MPI_Type_indexed(2, [1, 1], [0, 3], MPI_INTEGER, ends)
    call MPI_Type_indexed(1, [1], [1], MPI_INTEGER, middle)
    call MPI_Type_commit(ends)
    call MPI_Type_commit(middle)
    a = 0
    call MPI_Irecv(a(1, :), 1, ends, 0, 1, MPI_COMM_SELF, requests(1))
    call MPI_Irecv(a(1, :), 1, middle, 0, 2, MPI_COMM_SELF, requests(2))
    a(1, 3) = 3
    call MPI_Ssend([1, 4], 2, MPI_INTEGER, 0, 1, MPI_COMM_SELF)
    call MPI_Request_get_status(requests(1), done, MPI_STATUS_IGNORE)
    call check(done .and. a(1, 4) == 4, 'data is in place once a request is seen to be complete')
    call MPI_Ssend([2], 1, MPI_INTEGER, 0, 2, MPI_COMM_SELF)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    call check(all(a(1, :) == [1, 2, 3, 4]) .and. all(a(2, :) == 0), 'each writer keeps its elements')
    call MPI_Type_free(ends)
    call MPI_Type_free(middle)
  end subroutine

  subroutine persistent_reductions_see_new_values
    integer, asynchronous :: a(2, 3)
    type(MPI_Request) :: request
    integer :: round
    logical :: done
    a = -1
    call MPI_Allreduce_init(a(1, :), a(2, :), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, request)
    do round = 1, 3
      a(1, :) = round
      call MPI_Start(request)
      done = .false.
      do while (.not. done)
        call MPI_Test(request, done, MPI_STATUS_IGNORE)
      end do
      call check(all(a(2, :) == n*round), 'a round sums its own values')
    end do
    a = 0
    call MPI_Request_free(request)
    call check(all(a == 0), 'freeing changes nothing')
  end subroutine

  subroutine copy_assumed_size(from, to)
    integer :: from(2, *), to(:)
    call MPI_Sendrecv(from, 3, MPI_INTEGER, 0, 0, to, 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
  end subroutine

  subroutine receive_through_pointer(to, request)
    integer, pointer, asynchronous :: to(:)
    type(MPI_Request) :: request
    call MPI_Irecv(to, 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
  end subroutine

  subroutine other_kinds_of_array_work
    type particle
      integer :: id
      real(8) :: mass
    end type
    type(particle), target, asynchronous :: particles(3)
    integer, pointer, asynchronous :: ids(:)
    character(3), asynchronous :: words(3)
    integer :: a(6)
    type(MPI_Request) :: request
    particles = particle(0, 1d0)
    ids => particles%id
    call receive_through_pointer(ids, request)
    call MPI_Send([1, 2, 3], 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check(all(particles%id == [1, 2, 3]) .and. all(nint(particles%mass) == 1), 'a pointer to components')
    words = '---'
    call MPI_Irecv(words(1:3:2), 5, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Send('abcde', 5, MPI_CHARACTER, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check(all(words == ['abc', '---', 'de-']), 'strings')
    a = 0
    call copy_assumed_size([1, 2, 3, 4], a(6:1:-2))
    call check(all(a == [0, 3, 0, 2, 0, 1]), 'assumed size and assumed shape')
  end subroutine

  subroutine windows_take_sections
    integer, asynchronous :: exposed(3), a(2, 3)
    type(MPI_Win) :: win
    exposed = rank + [10, 20, 30]
    a = 0
    call MPI_Win_create(exposed, 12_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    call MPI_Get(a(2, :), 3, MPI_INTEGER, n - 1, 0_MPI_ADDRESS_KIND, 3, MPI_INTEGER, win)
    call MPI_Win_fence(0, win)
    call check(all(a(2, :) == n - 1 + [10, 20, 30]) .and. all(a(1, :) == 0), 'a get fills a section')
    call MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN)
    call MPI_Get(a(2, :), 1, MPI_2INTEGER, 0, 0_MPI_ADDRESS_KIND, 1, MPI_2INTEGER, win, i)
    call refused(i, MPI_ERR_BUFFER, 'MPI_Get: origin_addr is an array section')
    call MPI_Win_free(win)
  end subroutine

  subroutine impossible_sections_are_refused
    integer :: a(2, 3)
    type(MPI_Win) :: win
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Send(a(1, :), 4, MPI_INTEGER, 0, 0, MPI_COMM_SELF, i)
    call refused(i, MPI_ERR_COUNT, 'MPI_Send: buf is an array section that has fewer elements')
    call MPI_Win_create(a(1, :), 12_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_SELF, win, i)
    call refused(i, MPI_ERR_BUFFER, 'MPI_Win_create: base is an array section')
    call MPI_Send(a(1, :), 1, MPI_DATATYPE_NULL, 0, 0, MPI_COMM_SELF, i)
    call refused(i, MPI_ERR_TYPE, 'MPI_Send')
  end subroutine

  subroutine refused(code, class, words)
    integer, intent(in) :: code, class
    character(*), intent(in) :: words
    character(MPI_MAX_ERROR_STRING) :: message
    integer :: got
    call MPI_Error_class(code, got)
    call equal(got, class, 'the class for '//words)
    call MPI_Error_string(code, message, got)
    call check(index(message, words) > 0, trim(message)//' says '//words)
  end subroutine
end
