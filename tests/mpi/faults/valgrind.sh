# mpi: seconds=180
# Valgrind finds no error and no lost memory in a job that uses every chapter.
source "$TESTS/check.sh"
command -v valgrind >/dev/null || skip 'valgrind is not installed'
mpicc -g -pthread -I "$TESTS" "$TESTS/faults/programs/chapters.c" -o chapters

rank=(valgrind --quiet --error-exitcode=9 --leak-check=full ./chapters)
mpiexec -n 2 "${rank[@]}" "${rank[@]}"
mpiexec -launcher fork -hosts a,b -n 2 "${rank[@]}" ./chapters
