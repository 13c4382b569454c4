# mpi: one-host seconds=120
# Jobs that were started apart find each other, and depend on each other only while connected.
source "$TESTS/check.sh"

export PMI_NAMEPUB_KVS="test-$$"
mpicc -Wall -Werror -I "$TESTS" -o party "$TESTS/dynamic/programs/party.c"

# A server takes one client twice, and outlives another that dies after disconnecting.
mpiexec -n 2 ./party publish first meet 3 disconnect - meet 3 disconnect - meet 1 disconnect - \
    await died close - mark closed await refused &
server=$!
mpiexec -n 3 ./party lookup first meet 2 disconnect - meet 2 disconnect -
ends 137 '' ./party lookup first meet 2 disconnect - die -
sleep 1
touch died
ends '[1-9]*' 'MPI_Comm_connect: the port is closed*MPI_ERR_PORT' ./party lookup first await closed meet 2
touch refused
wait $server

./party lookup second meet 1 die - &
ends 1 'lost rank 0 of a connected job on host *: it closed the connection' \
    ./party publish second meet 1 receive -

prints $'joined\njoined' ./party join joined disconnect -

mpicc -Wall -Werror -I "$TESTS" -o spawn "$TESTS/dynamic/spawn.c"
./spawn
FERRY_CONNECT_TIMEOUT=1 ends '[1-9]*' 'have not called MPI_Init in 1 s' mpiexec -n 1 ./party spawn true
FERRY_TRANSPORTS=shm ends '[1-9]*' 'which FERRY_TRANSPORTS leaves out' ./party publish third
