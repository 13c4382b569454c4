# mpi: seconds=180
# CMake and Meson find Ferry through PATH, also beside another MPI, and build programs that work.
source "$TESTS/check.sh"

for tool in cmake meson gfortran; do
    command -v $tool >/dev/null || skip "needs $tool"
done
cp "$TESTS/check.h" "$TESTS/launch/programs/census.c" "$TESTS/fortran/collectives.f90" .
echo '#include <mpi.h>
int main() { return MPI_Init(nullptr, nullptr) || MPI_Finalize(); }' >empty.cpp

works() { # FOLDER
    for program in census empty collectives; do
        ends 0 "$PREFIX/lib/*libmpi.so.12" ldd "$1/$program"
    done
    prints '2 ranks on 1 hosts' mpiexec -no-redirect -n 2 "$1/census"
    mpiexec -no-redirect -n 2 "$1/empty"
    mpiexec -no-redirect -n 2 "$1/collectives"
}

cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.18)
project(probe C CXX Fortran)
find_package(MPI 5.0 REQUIRED)
if(NOT (MPI_Fortran_HAVE_F77_HEADER AND MPI_Fortran_HAVE_F90_MODULE AND MPI_Fortran_HAVE_F08_MODULE))
  message(FATAL_ERROR "a style of Fortran is missing")
endif()
add_executable(census census.c)
target_link_libraries(census MPI::MPI_C)
add_executable(empty empty.cpp)
target_link_libraries(empty MPI::MPI_CXX)
add_executable(collectives collectives.f90)
target_link_libraries(collectives MPI::MPI_Fortran)
END
cmake -B by-cmake -G Ninja
ends 0 "MPIEXEC_EXECUTABLE:FILEPATH=$PREFIX/bin/mpiexec" cat by-cmake/CMakeCache.txt
cmake --build by-cmake
works by-cmake

cat >meson.build <<'END'
project('probe', 'c', 'cpp', 'fortran')
executable('census', 'census.c', dependencies: dependency('mpi', language: 'c'))
executable('empty', 'empty.cpp', dependencies: dependency('mpi', language: 'cpp'))
executable('collectives', 'collectives.f90', dependencies: dependency('mpi', language: 'fortran'))
END
meson setup by-meson
meson compile -C by-meson
works by-meson
