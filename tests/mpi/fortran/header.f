! mpi: ranks=1,3
! mpif.h in fixed form: sentinels, strings, callbacks and attributes.
      program main
      implicit none
      include 'mpif.h'
      integer e, rank, size, sum, op, key, value, info, n, index
      integer requests(2), got, status(MPI_STATUS_SIZE), type, comm
      integer(kind=MPI_ADDRESS_KIND) wide, address(1)
      logical flag
      character(len=40) text
      external largest

      call MPI_INIT(e)
      call MPI_COMM_RANK(MPI_COMM_WORLD, rank, e)
      call MPI_COMM_SIZE(MPI_COMM_WORLD, size, e)
      call check(MPI_WTIME() > 0, 'wtime')

      sum = rank + 1
      call MPI_ALLREDUCE(MPI_IN_PLACE, sum, 1, MPI_INTEGER, MPI_SUM,
     &                   MPI_COMM_WORLD, e)
      call check(sum == size * (size + 1) / 2, 'in place')
      call MPI_OP_CREATE(largest, .true., op, e)
      call MPI_ALLREDUCE(rank, sum, 1, MPI_INTEGER, op,
     &                   MPI_COMM_WORLD, e)
      call check(sum == size - 1, 'user operation')

      call MPI_GET_ADDRESS(rank, address(1), e)
      call MPI_TYPE_CREATE_HINDEXED_BLOCK(1, 1, address, MPI_INTEGER,
     &                                    type, e)
      call MPI_TYPE_COMMIT(type, e)
      requests(1) = MPI_REQUEST_NULL
      call MPI_IRECV(got, 1, MPI_INTEGER, 0, 7, MPI_COMM_SELF,
     &               requests(2), e)
      call MPI_SEND(MPI_BOTTOM, 1, type, 0, 7, MPI_COMM_SELF, e)
      call MPI_WAITANY(2, requests, index, status, e)
      call MPI_F_SYNC_REG(got)
      call check(index == 2 .and. got == rank, 'bottom and index')
      call check(status(MPI_TAG) == 7, 'status')
      call MPI_WAITANY(2, requests, index, MPI_STATUS_IGNORE, e)
      call check(index == MPI_UNDEFINED, 'no index')
      call check(all(MPI_STATUS_IGNORE == 0), 'ignored status')
      call MPI_TYPE_EXTENT(MPI_DOUBLE_PRECISION, n, e)
      call check(n == 8, 'an extent as a default integer')

      call MPI_INFO_CREATE(info, e)
      call MPI_INFO_SET(info, ' colour ', ' deep blue  ', e)
      n = len(text)
      call MPI_INFO_GET_STRING(info, 'colour', n, text, flag, e)
      call check(flag .and. n == 9 .and. text == 'deep blue', 'info')
      call MPI_INFO_GET(info, 'shape', 40, text, flag, e)
      call check(.not. flag .and. text == 'deep blue', 'absent key')
      call MPI_COMM_SET_NAME(MPI_COMM_SELF, ' me  ', e)
      call MPI_COMM_GET_NAME(MPI_COMM_SELF, text, n, e)
      call check(n == 3 .and. text == ' me', 'name')
      call MPI_TYPE_GET_NAME(MPI_C_COMPLEX, text, n, e)
      call check(text == 'MPI_C_COMPLEX', 'the name of a synonym')

      call MPI_COMM_GET_ATTR(MPI_COMM_WORLD, MPI_TAG_UB, wide, flag, e)
      call check(flag .and. wide >= 32767 .and. wide <= huge(n), 'tags')
      call MPI_KEYVAL_CREATE(MPI_DUP_FN, MPI_NULL_DELETE_FN, key, 0, e)
      call MPI_ATTR_PUT(MPI_COMM_WORLD, key, -5, e)
      call MPI_COMM_DUP(MPI_COMM_WORLD, comm, e)
      call MPI_ATTR_GET(comm, key, value, flag, e)
      call MPI_COMM_GET_ATTR(comm, key, wide, flag, e)
      call check(flag .and. value == -5 .and. wide == -5, 'attribute')

      call MPI_COMM_SET_ERRHANDLER(comm, MPI_ERRORS_RETURN, e)
      call MPI_SEND(rank, 1, MPI_INTEGER, size, 0, comm, value)
      call MPI_ERROR_CLASS(value, n, e)
      call check(n == MPI_ERR_RANK, 'error code')
      call MPI_FINALIZE(e)
      end

      subroutine largest(in, inout, n, type)
      implicit none
      include 'mpif.h'
      integer n, type, in(n), inout(n)
      call check(type == MPI_INTEGER, 'the type of an operation')
      inout = max(in, inout)
      end

      subroutine check(holds, what)
      implicit none
      logical holds
      character(len=*) what
      if (.not. holds) error stop what
      end
