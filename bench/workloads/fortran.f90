! The workloads of the same names in C, through mpif.h, which every library has for any compiler.
module workloads
  use, intrinsic :: iso_c_binding, only: c_int, c_long
  implicit none
  include 'mpif.h'
  private

  integer, parameter :: window = 64
  integer(c_int), bind(c) :: rank, ranks, peer
  integer(c_long), bind(c) :: remaining

  interface
    integer(c_int) function first_batch() bind(c)
      import :: c_int
    end function
    integer(c_int) function next_batch() bind(c)
      import :: c_int
    end function
  end interface

contains

  ! Ends an iteration, and says whether it was the last.
  logical function is_over()
    remaining = remaining - 1
    is_over = .false.
    if (remaining <= 0) is_over = next_batch() == 0
  end function

  subroutine pingpong(n) bind(c, name='fortran_pingpong')
    integer(c_long), value :: n
    double precision :: data(n), trips
    integer :: error
    data = 0
    trips = 0
    error = first_batch()
    do
      if (rank == 0) call MPI_Send(data, int(n), MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, error)
      call MPI_Recv(data, int(n), MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
      trips = trips + 1
      if (rank == 1) then
        data(1::8) = data(1::8) + 1
        call MPI_Send(data, int(n), MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, error)
      end if
      if (is_over()) exit
    end do
    if (any(abs(data(1::8) - trips) > 0)) error stop 'pingpong: wrong result'
  end subroutine

  subroutine stream(n) bind(c, name='fortran_stream')
    integer(c_long), value :: n
    double precision, volatile :: data(n, window)
    double precision :: round
    integer :: requests(window), statuses(MPI_STATUS_SIZE, window), error, i
    data = 0
    round = 0
    error = first_batch()
    do
      round = round + 1
      if (rank == 0) data(n, window) = round
      do i = 1, window
        if (rank == 0) then
          call MPI_Isend(data(1, i), int(n), MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, requests(i), error)
        else
          call MPI_Irecv(data(1, i), int(n), MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, requests(i), error)
        end if
      end do
      call MPI_Waitall(window, requests, statuses, error)
      if (abs(data(n, window) - round) > 0) error stop 'stream: wrong result'
      if (rank == 0) then
        call MPI_Recv([round], 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
      else
        call MPI_Send([round], 0, MPI_BYTE, peer, 1, MPI_COMM_WORLD, error)
      end if
      if (is_over()) exit
    end do
  end subroutine

  subroutine allreduce(n) bind(c, name='fortran_allreduce')
    integer(c_long), value :: n
    double precision :: mine(n), total(n)
    integer :: error
    mine = 0
    error = first_batch()
    do
      mine(1::8) = mine(1::8) + 1
      call MPI_Allreduce(mine, total, int(n), MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
      if (is_over()) exit
    end do
    if (any(abs(total - ranks * mine) > 0)) error stop 'allreduce: wrong result'
  end subroutine

end module
