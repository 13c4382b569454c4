# mpi: seconds=120
# Every function of both headers, with each parameter wrong in turn, gives the standard's error class.
source "$TESTS/check.sh"

export FERRY_INITIAL_ERRHANDLER=mpi_errors_return
for pair in mpicc:mpi.h mpicc_abi:mpi_abi.h; do
    "${pair%:*}" -Wall -Wextra -Werror -I"$TESTS" "$TESTS/abi/arguments/wrong.c" -o wrong -ldl
    ./wrong "$PREFIX/include/${pair#*:}"
done
