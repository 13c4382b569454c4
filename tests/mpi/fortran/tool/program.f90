! One barrier and one rank query in each style, and calls that use both inside the library.
program main
  use mpi_f08
  implicit none
  type(MPI_Comm) :: comm
  integer :: rank

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_split(MPI_COMM_WORLD, 0, rank, comm)
  call MPI_Barrier(comm)
  call classic(comm%MPI_VAL)
  call MPI_Finalize()
end program

subroutine classic(comm)
  use mpi
  implicit none
  integer :: comm, rank, e

  call MPI_Comm_rank(comm, rank, e)
  call MPI_Barrier(comm, e)
end subroutine
