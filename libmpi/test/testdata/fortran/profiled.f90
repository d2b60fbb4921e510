! A profiler in C sees each of Fortran's calls once, and none under a profiling name.
! ranks: 1
module counter
  use iso_c_binding, only: c_int
  integer(c_int), bind(c), volatile :: seen
end module

subroutine old()
  implicit none
  include 'mpif.h'
  integer :: ierror
  integer(MPI_ADDRESS_KIND) :: value
  logical :: found
  call MPI_Barrier(MPI_COMM_SELF, ierror)
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, ierror)
  call PMPI_Barrier(MPI_COMM_SELF, ierror)
  call PMPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, ierror)
end

program profiled
  use counter
  use mpi_f08
  implicit none
  integer, asynchronous :: values(4) = 0
  type(MPI_Request) :: requests(2)
  call MPI_Init()
  call old()
  if (seen /= 2) error stop 'with mpif.h'
  call MPI_Barrier(MPI_COMM_SELF)
  call MPI_Isend(values, 4, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, requests(1))
  call MPI_Isend(values(::2), 2, MPI_INTEGER, MPI_PROC_NULL, 0, MPI_COMM_SELF, requests(2))
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  if (seen /= 5) error stop 'with mpi_f08'
  call MPI_Finalize()
end
