! One barrier through each of two Fortran interfaces.
subroutine old_style()
    use mpi
    integer :: error
    call MPI_Barrier(MPI_COMM_WORLD, error)
end subroutine

program barriers
    use mpi_f08
    integer :: rank, value = 0
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Barrier(MPI_COMM_WORLD)
    call old_style()
    if (rank == 0) call MPI_Send(value, 1, MPI_INTEGER, 1, 3, MPI_COMM_WORLD)
    if (rank == 1) call MPI_Recv(value, 1, MPI_INTEGER, 0, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Finalize()
end program
