! A call that keeps its buffer works on the program's own components, substrings and complex parts.
! The other half is components.c.
! ranks: 1 2
program components
  use mpi_f08
  implicit none
  type particle
    integer(1) :: flag
    character(5) :: name
    real :: x, mass
  end type
  real, parameter :: masses(4) = [1, 2, 3, 4]
  real, asynchronous :: source(4) = masses
  type(particle), target, asynchronous :: p(4)
  type(MPI_Request) :: request
  integer :: n

  call MPI_Init()
  call MPI_Comm_size(MPI_COMM_WORLD, n)
  call receives
  call strings
  call persistent_calls
  call one_sided_calls
  call files
  call polymorphic_buffers
  call copies_need_no_fortran_wait
  call MPI_Finalize()
contains
  subroutine clear
    p = particle(0_1, '-----', 0, 0)
  end subroutine

  subroutine deliver
    call MPI_Send(masses, 4, MPI_REAL, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
  end subroutine

  subroutine expect(want, what)
    real, intent(in) :: want(4)
    character(*), intent(in) :: what
    call check(all(p%mass == want) .and. all(p%x == 0) .and. all(p%name == '-----'), what)
    call clear
  end subroutine

  subroutine receives
    type(particle), allocatable, asynchronous :: grid(:, :)
    complex, asynchronous :: z(4)
    real, pointer, asynchronous :: q(:)
    integer(MPI_ADDRESS_KIND) :: whole, first
    call clear
    call MPI_Irecv(p%mass, 4, MPI_REAL, 0, 0, MPI_COMM_SELF, request)
    call deliver
    call expect(masses, 'a component')
    call PMPI_Irecv(p(4:1:-1)%mass, 4_MPI_COUNT_KIND, MPI_REAL, 0, 0, MPI_COMM_SELF, request)
    call deliver
    call expect(masses(4:1:-1), 'a negative stride')
    q => p%mass
    call MPI_Irecv(q, 4, MPI_REAL, 0, 0, MPI_COMM_SELF, request)
    call deliver
    call expect(masses, 'a pointer to components')
    allocate (grid(2, 2), source=p(1))
    call MPI_Irecv(grid(:, :)%mass, 4, MPI_REAL, 0, 0, MPI_COMM_SELF, request)
    call deliver
    p = reshape(grid, [4])
    call expect(masses, 'an allocatable array')
    z = 0
    call MPI_Irecv(z%im, 4, MPI_REAL, 0, 0, MPI_COMM_SELF, request)
    call deliver
    call check(all(z == cmplx(0, masses)), 'imaginary parts')
    call MPI_Get_address(p%mass, whole)
    call MPI_Get_address(p(1)%mass, first)
    call check(whole == first, 'the address of a component')
  end subroutine

  subroutine strings
    character(4), asynchronous :: words(2)
    words = ['abcd', 'efgh']
    call MPI_Issend(words(:) (2:4), 6, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Recv(p(2:3)%name, 10, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check(all(p%name == ['-----', 'bcdfg', 'h----', '-----']), 'substrings are sent')
    call clear
    call MPI_Irecv(p%name(2:4), 7, MPI_CHARACTER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Send('abcdefg', 7, MPI_CHARACTER, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call check(all(p%name == ['-abc-', '-def-', '-g---', '-----']), 'substrings of components are received')
    call clear
  end subroutine

  subroutine persistent_calls
    integer :: round
    call MPI_Recv_init(p%mass, 4, MPI_REAL, 0, 0, MPI_COMM_SELF, request)
    do round = 1, 2
      call MPI_Start(request)
      call deliver
      call expect(masses, 'a persistent receive')
    end do
    call MPI_Request_free(request)
    call MPI_Allreduce_init(p%x, p%mass, 4, MPI_REAL, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, request)
    do round = 1, 2
      p%x = round*masses
      call start_in_c(request)
      call wait_in_c(request)
      p%x = 0
      call expect(n*round*masses, 'a persistent reduction that C starts and completes')
    end do
    call MPI_Request_free(request)
  end subroutine

  subroutine one_sided_calls
    real, asynchronous :: exposed(4)
    type(MPI_Win) :: win
    exposed = 0
    call MPI_Win_create(exposed, 16_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win)
    call MPI_Win_fence(0, win)
    p%mass = masses
    call MPI_Accumulate(p%mass, 4, MPI_REAL, 0, 0_MPI_ADDRESS_KIND, 4, MPI_REAL, MPI_SUM, win)
    call MPI_Win_fence(0, win)
    call clear
    call MPI_Get(p%mass, 4, MPI_REAL, 0, 0_MPI_ADDRESS_KIND, 4, MPI_REAL, win)
    call MPI_Win_fence(MPI_MODE_NOSUCCEED, win)
    call expect(n*masses, 'an accumulate and a get')
    call MPI_Win_lock_all(0, win)
    call MPI_Rget(p%mass, 2, MPI_2REAL, 0, 0_MPI_ADDRESS_KIND, 2, MPI_2REAL, win, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call expect(n*masses, 'a get into a copy')
    call MPI_Win_unlock_all(win)
    call MPI_Win_free(win)
  end subroutine

  subroutine files
    character(200) :: path
    type(MPI_File) :: file
    call get_command_argument(0, path)
    call MPI_File_open(MPI_COMM_WORLD, trim(path)//'.data', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, file)
    call MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL)
    p%mass = masses
    call MPI_File_iwrite_at(file, 0_MPI_OFFSET_KIND, p%mass, 4, MPI_REAL, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call clear
    call MPI_File_read_at_all_begin(file, 0_MPI_OFFSET_KIND, p%mass, 4, MPI_REAL)
    call MPI_File_read_at_all_end(file, p%mass, MPI_STATUS_IGNORE)
    call expect(masses, 'a split collective read')
    call MPI_File_iread_at(file, 0_MPI_OFFSET_KIND, p%mass, 2, MPI_2REAL, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call expect(masses, 'a read into a copy')
    call MPI_File_close(file)
  end subroutine

  subroutine receive_any(buffer, code)
    class(*), asynchronous :: buffer(..)
    integer :: code
    call MPI_Irecv(buffer, 4, MPI_REAL, 0, 0, MPI_COMM_SELF, request, code)
  end subroutine

  subroutine polymorphic_buffers
    class(*), allocatable, asynchronous :: values(:), scalar
    real, asynchronous :: a(8)
    integer :: code, class
    a = 0
    call receive_any(a, code)
    call deliver
    call check(all(a(:4) == masses) .and. all(a(5:) == 0), 'a receive into CLASS(*)')
    allocate (values, source=a)
    call MPI_Sendrecv(values, 4, MPI_REAL, 0, 0, a(5:), 4, MPI_REAL, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE)
    call check(all(a(5:) == masses), 'a blocking send from CLASS(*)')
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN)
    call MPI_Irecv(values(1:8:2), 4, MPI_REAL, 0, 0, MPI_COMM_SELF, request, code)
    call MPI_Error_class(code, class)
    call equal(class, MPI_ERR_BUFFER, 'the class for CLASS(*) with gaps')
    allocate (scalar, source=1.0)
    call MPI_Irecv(scalar, 1, MPI_REAL, 0, 0, MPI_COMM_SELF, request, code)
    call MPI_Error_class(code, class)
    call equal(class, MPI_ERR_BUFFER, 'the class for a CLASS(*) scalar')
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL)
  end subroutine

  ! A pair reaches across a gap, so these calls work on copies.
  subroutine copies_need_no_fortran_wait
    call MPI_Irecv(p%mass, 2, MPI_2REAL, 0, 0, MPI_COMM_SELF, request)
    call MPI_Request_free(request)
    call MPI_Ssend(source, 2, MPI_2REAL, 0, 0, MPI_COMM_SELF)
    call expect(masses, 'a receive that was freed while active')
    call MPI_Recv_init(p%mass, 2, MPI_2REAL, 0, 0, MPI_COMM_SELF, request)
    call MPI_Start(request)
    call MPI_Request_free(request)
    call MPI_Ssend(source, 2, MPI_2REAL, 0, 0, MPI_COMM_SELF)
    call expect(masses, 'a persistent receive that was freed while active')
    call MPI_Iallreduce(source, p%mass, 4, MPI_REAL, MPI_SUM, MPI_COMM_WORLD, request)
    call wait_in_c(request)
    call expect(n*masses, 'a reduction that C completes')
  end subroutine
end
