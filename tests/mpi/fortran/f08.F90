! mpi: ranks=1,3
! use mpi_f08: array sections against the compiler's own reading of them, and the typed handles.
program main
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  integer, asynchronous :: cube(5, 4, 3), flat(18), wanted(18), before(5, 4, 3), line(36)
  integer :: i, n, rank, ranks, e
  type(MPI_Request) :: request, pair(2)
  type(MPI_Status) :: status
  type(MPI_Comm) :: comm
  type(c_ptr) :: detached
  class(*), allocatable :: anything

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  before = reshape([(i, i=1, 60)], shape(before))
  wanted = pack(before(5:1:-2, 2:3, :), .true.)

  do n = 0, 18
    cube = before
    flat = 0
    call MPI_Isend(cube(5:1:-2, 2:3, :), n, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
    call MPI_Recv(flat, 18_MPI_COUNT_KIND, MPI_INTEGER, 0, 0, MPI_COMM_SELF, status)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call MPI_Get_count(status, MPI_INTEGER, i)
    if (i /= n .or. any(flat(:n) /= wanted(:n))) error stop 'sending part of a section'

    call MPI_Irecv(cube(5:1:-2, 2:3, :), 4 * n, MPI_BYTE, 0, 0, MPI_COMM_SELF, request)
    call MPI_Send(-wanted, 4 * n, MPI_BYTE, 0, 0, MPI_COMM_SELF)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    flat = pack(cube(5:1:-2, 2:3, :), .true.)
    if (any(flat(:n) /= -wanted(:n)) .or. count(cube /= before) /= n) error stop 'receiving into a section'
  end do

#ifndef OTHER_MODULES
  ! Three planes go into the nine pairs of a vector that runs backwards.
  cube = before
  line = 0
  call MPI_Psend_init(cube(5:1:-2, 2:3, :), 3, 6_MPI_COUNT_KIND, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, pair(1))
  call MPI_Precv_init(line(36:1:-2), 9, 2_MPI_COUNT_KIND, MPI_INTEGER, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, pair(2))
  call MPI_Startall(2, pair)
  call MPI_Pready_range(1, 2, pair(1))
  call MPI_Pready(0, pair(1))
  call MPI_Waitall(2, pair, MPI_STATUSES_IGNORE)
  if (any(line(36:1:-2) /= wanted) .or. any(line(::2) /= 0)) error stop 'partitions of a section'
  call MPI_Request_free(pair(1))
  call MPI_Request_free(pair(2))
#endif

  cube = before
  call MPI_Allreduce(MPI_IN_PLACE, cube(2, :, ::2), 8, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  before(2, :, ::2) = before(2, :, ::2) * ranks
  if (any(cube /= before)) error stop 'reducing a section'

  call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
  call MPI_Isend(cube(1, :, 1), 5, MPI_INTEGER, rank, 0, MPI_COMM_WORLD, request, e)
  call MPI_Error_class(e, n)
  if (n /= MPI_ERR_BUFFER) error stop 'a count past the section'

#ifndef OTHER_MODULES
  call MPI_Psend_init(cube(1:3, :, 1), 3, 4_MPI_COUNT_KIND, MPI_INTEGER, rank, 0, MPI_COMM_WORLD, MPI_INFO_NULL, request, e)
  call MPI_Error_class(e, n)
  if (n /= MPI_ERR_BUFFER) error stop 'partitions that cut columns'

  call MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0)
  call MPI_Buffer_detach(detached, n)
  if (.not. c_associated(detached, c_loc(MPI_BUFFER_AUTOMATIC))) error stop 'automatic buffer'
#endif

  call MPI_Comm_dup(MPI_COMM_WORLD, comm)
  allocate (anything, source=comm)
  if (comm == MPI_COMM_WORLD .or. any([comm, comm] /= comm) .or. storage_size(anything) /= 32) error stop 'handles'
  call MPI_Comm_free(comm)
  if (comm /= MPI_COMM_NULL) error stop 'freed handle'
  call MPI_Finalize()
end program
