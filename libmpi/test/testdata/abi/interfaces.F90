! What differs between ABIs in Fortran: handles, sentinels, statuses, keys and callbacks. INTERFACE
! is 77, 90 or 8, for mpif.h or a module.
#if INTERFACE == 8
#define HANDLE(kind) type(kind)
#define FIELD(status, name) status%name
#else
#define HANDLE(kind) integer
#define FIELD(status, name) status(name)
#endif

module callbacks
#if INTERFACE == 8
  use mpi_f08
#elif INTERFACE == 90
  use mpi
#endif
  implicit none
#if INTERFACE == 77
  include 'mpif.h'
#endif
  integer :: heard = 0
contains
  subroutine check(ok, what)
    logical :: ok
    character(*) :: what
    if (.not. ok) error stop what
  end subroutine

  subroutine hear(comm, code)
    HANDLE(MPI_Comm) :: comm
    integer :: code
    if (comm == MPI_COMM_SELF) heard = code
  end subroutine

#if INTERFACE == 8
  subroutine add_twice(from, to, n, datatype)
    use iso_c_binding
    type(c_ptr), value :: from, to
    integer, pointer :: a, b
#else
  subroutine add_twice(a, b, n, datatype)
    integer :: a, b
#endif
    integer :: n
    HANDLE(MPI_Datatype) :: datatype
#if INTERFACE == 8
    call c_f_pointer(from, a)
    call c_f_pointer(to, b)
#endif
    if (datatype == MPI_INTEGER .and. n == 1) b = b + 2 * a
  end subroutine
end module

program interfaces
  use callbacks
  implicit none
  integer :: rank, ranks, x, y, key, ierror
  integer(MPI_ADDRESS_KIND) :: attribute, extra = 0
  logical :: found
  character(MPI_MAX_LIBRARY_VERSION_STRING) :: version
  HANDLE(MPI_Request) :: requests(2)
  HANDLE(MPI_Comm) :: copy
  HANDLE(MPI_Op) :: op
  HANDLE(MPI_Errhandler) :: handler
#if INTERFACE == 8
  type(MPI_Status) :: status
  class(*), allocatable :: one, other
#else
  integer :: status(MPI_STATUS_SIZE)
#endif

  call MPI_Init(ierror)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  x = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, x, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
  call check(x == ranks * (ranks + 1) / 2, 'in place')

  call MPI_Sendrecv(x, 1, MPI_INTEGER, 0, 7, y, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, status, ierror)
  call MPI_Get_count(status, MPI_BYTE, y, ierror)
  call check(FIELD(status, MPI_TAG) == 7 .and. y == 4, 'status')
  call MPI_Irecv(y, 1, MPI_INTEGER, 0, 9, MPI_COMM_SELF, requests(1), ierror)
  call MPI_Isend(x, 1, MPI_INTEGER, 0, 9, MPI_COMM_SELF, requests(2), ierror)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
  call check(requests(2) == MPI_REQUEST_NULL, 'requests')

  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_HOST, attribute, found, ierror)
  call check(found .and. attribute == MPI_PROC_NULL, 'predefined attribute')
  call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, key, extra, ierror)
  call MPI_Comm_set_attr(MPI_COMM_SELF, key, attribute + 50, ierror)
  call MPI_Comm_dup(MPI_COMM_SELF, copy, ierror)
  call MPI_Comm_get_attr(copy, key, attribute, found, ierror)
  call check(found .and. attribute == MPI_PROC_NULL + 50 .and. copy /= MPI_COMM_SELF, 'copied attribute')

  call MPI_Op_create(add_twice, .false., op, ierror)
  y = 1
  call MPI_Reduce_local(x, y, 1, MPI_INTEGER, op, ierror)
  call check(y == 2 * x + 1, 'reduction')
  call MPI_Comm_create_errhandler(hear, handler, ierror)
  call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, ierror)
  call MPI_Bcast(x, 1, MPI_INTEGER, 5, MPI_COMM_SELF, ierror)
  call check(heard == MPI_ERR_ROOT .and. ierror == MPI_ERR_ROOT, 'error handler')
#if INTERFACE != 77 || !defined MPICH
  call MPI_Sizeof(1d0, y, ierror)
  call check(y == 8, 'size')
#endif
#if INTERFACE == 8
  allocate(one, source=copy)
  allocate(other, source=op)
  call check(.not. same_type_as(one, other), 'polymorphic handles of two types')
  deallocate(other)
  allocate(other, source=one)
  call check(same_type_as(one, other) .and. transfer(other, 0) == copy%MPI_VAL, 'polymorphic handle')
  deallocate(one)
  allocate(one, source=status)
  call check(storage_size(one) == storage_size(status), 'polymorphic status')
#endif

  call MPI_Get_library_version(version, y, ierror)
  if (rank == 0) print '(i0, 2a)', ranks, ' ranks on ', version(:y)
  call MPI_Finalize(ierror)
end program
