! Covey's modules. They hold only declarations and the comparisons of handles; the procedures are
! C. libmpi/gen writes the included files that are not in this folder.

module mpi_f08_types
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none
  private :: c_int
  include 'integers.inc'
  include 'common.inc'
  include 'sentinels.inc'
  include 'types.inc'

  type, bind(c) :: MPI_Status
    include 'status.inc'
  end type

  interface MPI_Sizeof
    subroutine MPI_Sizeof_f08ts(x, size, ierror)
      type(*), intent(in) :: x(..)
      integer, intent(out) :: size
      integer, optional, intent(out) :: ierror
    end subroutine
  end interface

  interface
    subroutine MPI_Status_f2f08(f_status, f08_status, ierror)
      import
      integer, intent(in) :: f_status(MPI_STATUS_SIZE)
      type(MPI_Status), intent(out) :: f08_status
      integer, optional, intent(out) :: ierror
    end subroutine
    subroutine MPI_Status_f082f(f08_status, f_status, ierror)
      import
      type(MPI_Status), intent(in) :: f08_status
      integer, intent(out) :: f_status(MPI_STATUS_SIZE)
      integer, optional, intent(out) :: ierror
    end subroutine
  end interface
  procedure(MPI_Status_f2f08) :: PMPI_Status_f2f08
  procedure(MPI_Status_f082f) :: PMPI_Status_f082f
contains
  include 'comparisons.inc'
end module

module mpi
  use, intrinsic :: iso_c_binding, only: c_ptr
#ifdef OWN_CONSTANTS
! A program may also use a module that was compiled against Open MPI's, such as PETSc's. gfortran takes
! two constants for one if they come from modules of the same name. MPICH's statuses need common blocks
! of this module's own.
  use mpi_f08_types, only: MPI_Comm, MPI_Datatype, MPI_Errhandler, MPI_File, MPI_Group, MPI_Info, MPI_Message, MPI_Op, &
    MPI_Request, MPI_Session, MPI_Win, MPI_Status, operator(==), operator(/=), &
    MPI_Status_f2f08, MPI_Status_f082f, PMPI_Status_f2f08, PMPI_Status_f082f
  implicit none
  include 'integers.inc'
  include 'common.inc'
  include 'sentinels.inc'
  include 'sizeof.inc'
#else
  use mpi_f08_types
  implicit none
#endif
  private :: c_ptr
  include 'handles.inc'
  include 'mpif.inc'
  include 'statuses.inc'
  include 'interfaces.inc'

  interface
    subroutine MPI_F_sync_reg(buf)
      !GCC$ attributes no_arg_check :: buf
      type(*), target :: buf(*)
    end subroutine
  end interface
end module

module mpi_f08
  use, intrinsic :: iso_c_binding, only: c_ptr
  use mpi_f08_types
  implicit none
  private :: c_ptr
  include 'handles_f08.inc'

! Before version 12, gfortran gives a BIND(C) procedure wrong strides for pointers and strings.
! Without BIND(C) it passes sections in place, but copies an array of components.
#if __GNUC__ >= 12
  include 'interfaces_f08.inc'
  logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .true.
#define BIND_SYNC_REG bind(c, name='covey_mpi_f_sync_reg_f08ts')
#else
  include 'interfaces_f08_plain.inc'
  logical, parameter :: MPI_SUBARRAYS_SUPPORTED = .false.
#define BIND_SYNC_REG
#endif

  logical, parameter :: MPI_ASYNC_PROTECTS_NONBLOCKING = .true.
  type(MPI_Status) :: MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE(1)
  include 'statuses_f08.inc'

  procedure(MPI_Comm_copy_attr_function) :: MPI_COMM_DUP_FN, MPI_COMM_NULL_COPY_FN
  procedure(MPI_Type_copy_attr_function) :: MPI_TYPE_DUP_FN, MPI_TYPE_NULL_COPY_FN
  procedure(MPI_Win_copy_attr_function) :: MPI_WIN_DUP_FN, MPI_WIN_NULL_COPY_FN
  procedure(MPI_Comm_delete_attr_function) :: MPI_COMM_NULL_DELETE_FN
  procedure(MPI_Type_delete_attr_function) :: MPI_TYPE_NULL_DELETE_FN
  procedure(MPI_Win_delete_attr_function) :: MPI_WIN_NULL_DELETE_FN
  procedure(MPI_Datarep_conversion_function) :: MPI_CONVERSION_FN_NULL
  procedure(MPI_Datarep_conversion_function_c) :: MPI_CONVERSION_FN_NULL_C

  interface MPI_F_sync_reg
    subroutine MPI_F_sync_reg_f08ts(buf) BIND_SYNC_REG
      type(*), target, asynchronous :: buf(..)
    end subroutine
  end interface
end module

! Open MPI keeps its extensions in modules of their own.
#define EXTENSIONS MPIX_FT, MPIX_ERR_PROC_FAILED, MPIX_ERR_PROC_FAILED_PENDING, MPIX_ERR_REVOKED, \
  MPIX_Comm_revoke, MPIX_Comm_is_revoked, MPIX_Comm_shrink, MPIX_Comm_ishrink, MPIX_Comm_agree, MPIX_Comm_iagree, \
  MPIX_Comm_get_failed, MPIX_Comm_ack_failed, MPIX_Comm_failure_ack, MPIX_Comm_failure_get_acked

module mpi_ext
  use mpi, only: EXTENSIONS
end module

module mpi_f08_ext
  use mpi_f08, only: EXTENSIONS
end module
