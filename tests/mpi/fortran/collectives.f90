! mpi: ranks=1,3
! Nonblocking and persistent collectives take array sections, and write only what they receive.
program main
  use mpi_f08
  implicit none
  integer, asynchronous :: mine(2, 6), sums(3, 6), slots(2, 0:8)
  integer, allocatable :: ones(:), places(:)
  integer :: i, rank, ranks, round
  logical :: done
  type(MPI_Request) :: requests(2)
  type(MPI_Info) :: info

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)

  mine = reshape([(i, i=1, 12)], shape(mine))
  sums = -1
  call MPI_Iallreduce(mine(1, :), sums(2, 6:1:-1), 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1))
  done = .false.
  do while (.not. done)
    call MPI_Request_get_status(requests(1), done, MPI_STATUS_IGNORE)
  end do
  if (any(sums(2, 6:1:-1) /= ranks * mine(1, :)) .or. any(sums(::2, :) /= -1)) error stop 'a sum'
  sums = 0
  call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
  if (any(sums /= 0)) error stop 'a result stored twice'

  call MPI_Allreduce_init(MPI_IN_PLACE, sums(3, :), 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, requests(1))
  call MPI_Bcast_init(mine(2, ::2), 3, MPI_INTEGER, 0, MPI_COMM_WORLD, MPI_INFO_NULL, requests(2))
  do round = 1, 3
    sums = round
    mine = round + rank
    call MPI_Startall(2, requests)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
    if (any(sums(3, :) /= ranks * round) .or. any(sums(:2, :) /= round)) error stop 'a persistent sum'
    if (any(mine(2, ::2) /= round) .or. count(mine == round + rank) < 9) error stop 'a persistent broadcast'
  end do
  call MPI_Request_free(requests(1))
  call MPI_Request_free(requests(2))

  ! Two requests and the program each fill a third of one section.
  ones = [(1, i=1, ranks)]
  places = [(3 * i, i=0, ranks - 1)]
  slots = 0
  mine(:, 1) = [10 + rank, 20 + rank]
  call MPI_Iallgatherv(mine(1, 1), 1, MPI_INTEGER, slots(1, :), ones, places, MPI_INTEGER, MPI_COMM_WORLD, requests(1))
  call MPI_Iallgatherv(mine(2, 1), 1, MPI_INTEGER, slots(1, 1:), ones, places, MPI_INTEGER, MPI_COMM_WORLD, requests(2))
  slots(1, 2::3) = 7
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
  if (any(slots(1, :3 * ranks - 1) /= [(10 + i, 20 + i, 7, i=0, ranks - 1)])) error stop 'a shared section'

  call MPI_Abi_get_fortran_info(info)
  if (info == MPI_INFO_NULL) error stop 'no facts about Fortran'
  call MPI_Info_free(info)
  call MPI_Finalize()
end program
