! mpi: ranks=1,3
! use mpi: keywords, overloads, and callbacks that C cannot call directly.
program main
  use, intrinsic :: iso_c_binding
  use mpi
  implicit none
  integer :: e, n, request, requests(3), indices(3), status(MPI_STATUS_SIZE), comm, none(1), file
  integer(MPI_OFFSET_KIND) :: bytes
  integer(MPI_ADDRESS_KIND) :: calls
  integer, pointer :: memory(:)
  real(8) :: matrix(2, 2), copy(4)
  type(c_ptr) :: base
  type(MPI_Status) :: typed
  logical :: weighted
  character(len=1000) :: space
  external :: query, release, cancel

  call MPI_Init(ierror=e)
  matrix = reshape([1, 2, 3, 4], [2, 2])
  call MPI_Buffer_attach(space, len(space), e)
#ifdef OTHER_MODULES
  call MPI_Bsend(matrix, 4, MPI_REAL8, 0, 3, MPI_COMM_SELF, e)
#else
  call MPI_Bsend(comm=MPI_COMM_SELF, buf=matrix, count=4, datatype=MPI_REAL8, dest=0, tag=3, ierror=e)
#endif
  requests = MPI_REQUEST_NULL
  call MPI_Irecv(copy, 4, MPI_REAL8, 0, MPI_ANY_TAG, MPI_COMM_SELF, requests(3), e)
  call MPI_Waitsome(3, requests, n, indices, MPI_STATUSES_IGNORE, e)
  call MPI_F_sync_reg(copy)
  if (n /= 1 .or. indices(1) /= 3 .or. any(nint(copy) /= [1, 2, 3, 4])) error stop 'waitsome'
  space = 'kept'
  call MPI_Buffer_detach(space, n, e)
  if (n /= len(space) .or. space /= 'kept') error stop 'detach'
  call MPI_Sizeof(copy, n, e)
  if (n /= 8) error stop 'sizeof'

  call MPI_Alloc_mem(40_MPI_ADDRESS_KIND, MPI_INFO_NULL, base, e)
  call c_f_pointer(base, memory, [10])
  memory = 1
  call MPI_Free_mem(memory, e)

  calls = 0
  call MPI_Grequest_start(query, release, cancel, calls, request, e)
  call MPI_Grequest_complete(request, e)
  call MPI_Wait(request, status, e)
  call MPI_F_sync_reg(calls)
  if (calls /= 11 .or. status(MPI_TAG) /= 42) error stop 'generalized request'
#ifndef OTHER_MODULES
  call MPI_Status_f2f08(status, typed, e)
  if (typed%MPI_TAG /= 42) error stop 'status conversion'
#endif

  call MPI_Dist_graph_create_adjacent(MPI_COMM_SELF, 0, none, MPI_UNWEIGHTED, 0, none, MPI_UNWEIGHTED, &
                                      MPI_INFO_NULL, .false., comm, e)
  call MPI_Dist_graph_neighbors_count(comm, n, n, weighted, e)
  if (weighted) error stop 'unweighted'

  call MPI_File_open(MPI_COMM_WORLD, ' data ', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
                     MPI_INFO_NULL, file, e)
  call MPI_File_set_size(file, 5_MPI_OFFSET_KIND, e)
  call MPI_File_get_size(file, bytes, e)
  if (e /= MPI_SUCCESS .or. bytes /= 5) error stop 'file handle'
  call MPI_File_close(file, e)
  if (e /= MPI_SUCCESS .or. file /= MPI_FILE_NULL) error stop 'closed file'
  call MPI_Finalize(e)
end program

subroutine query(calls, status, e)
  use mpi
  implicit none
  integer(MPI_ADDRESS_KIND) :: calls
  integer :: status(MPI_STATUS_SIZE), e
  calls = calls + 1
  status(MPI_TAG) = 42
  call MPI_Status_set_cancelled(status, .false., e)
end subroutine

subroutine release(calls, e)
  use mpi
  implicit none
  integer(MPI_ADDRESS_KIND) :: calls
  integer :: e
  calls = calls + 10
  e = MPI_SUCCESS
end subroutine

subroutine cancel(calls, complete, e)
  use mpi
  implicit none
  integer(MPI_ADDRESS_KIND) :: calls
  logical :: complete
  integer :: e
  if (.not. complete) calls = calls + 100
  e = MPI_SUCCESS
end subroutine
