! mpi: ranks=1 one-host
! A spawned command's arguments lose their leading blanks under `use mpi`, but not under `use mpi_f08`.
subroutine spawn_classic(command)
  use mpi
  implicit none
  character(*) :: command
  integer :: child, e
  call MPI_Comm_spawn(command, ['2   ', ' ab ', '    '], 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, child, MPI_ERRCODES_IGNORE, e)
  call MPI_Comm_disconnect(child, e)
end subroutine

program main
  use mpi_f08
  implicit none
  character(4096) :: command
  character(1) :: wanted
  integer :: length
  type(MPI_Comm) :: other

  call MPI_Init()
  call MPI_Comm_get_parent(other)
  if (other == MPI_COMM_NULL) then
    call get_command_argument(0, command)
    call spawn_classic(command)
    call MPI_Comm_spawn(command, ['3   ', ' ab ', '    '], 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, other, MPI_ERRCODES_IGNORE)
  else
    call get_command_argument(1, wanted)
    call get_command_argument(2, length=length)
    if (wanted /= achar(iachar('0') + length) .or. command_argument_count() /= 2) error stop 'the arguments'
  end if
  call MPI_Comm_disconnect(other)
  call MPI_Finalize()
end program
