"""Workloads through mpi4py, with the arguments and the output of harness.c."""

import statistics
import sys
import time
from array import array
from collections.abc import Callable

from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, PEER = WORLD.rank, WORLD.rank ^ 1
WINDOW = 64
Step = Callable[[], bool]  # one iteration, which says whether its result was right


def pingpong(n: int) -> Step:
    data = array("d", range(n))

    def step() -> bool:
        data[-1] = RANK
        if RANK == 0:
            WORLD.Send(data, PEER)
        WORLD.Recv(data, PEER)
        if RANK == 1:
            WORLD.Send(data, PEER)
        return data[-1] == 0

    return step


def objects(n: int) -> Step:
    def step() -> bool:
        if RANK == 0:
            WORLD.send(bytes(8 * n), PEER)
        message = WORLD.recv(source=PEER)
        if RANK == 1:
            WORLD.send(message, PEER)
        return len(message) == 8 * n

    return step


def stream(n: int) -> Step:
    blocks = [array("d", range(n)) for _ in range(WINDOW)]
    start = WORLD.Irecv if RANK else WORLD.Isend

    def step() -> bool:
        blocks[-1][-1] = RANK
        MPI.Request.Waitall([start(block, PEER) for block in blocks])
        WORLD.Barrier()
        return blocks[-1][-1] == 0

    return step


def allreduce(n: int) -> Step:
    mine, total = array("d", [1] * n), array("d", [0] * n)

    def step() -> bool:
        total[-1] = 0
        WORLD.Allreduce(mine, total)
        return total[-1] == WORLD.size

    return step


def batch(step: Step, length: int) -> float:
    """The slowest rank's seconds."""
    WORLD.Barrier()
    start = time.perf_counter()
    if not all(step() for _ in range(length)):
        WORLD.Abort(3)
    return float(WORLD.allreduce(time.perf_counter() - start, MPI.MAX))


def main() -> None:
    workloads = {each.__name__: each for each in (pingpong, objects, stream, allreduce)}
    for row in sys.argv[1:]:
        name, n = row.split(":")
        step, length = workloads[name](int(n)), 1
        batch(step, 1)
        while batch(step, length) < 0.012:
            length *= 2
        seconds = statistics.median(batch(step, length) for _ in range(5)) / length
        if RANK == 0:
            print(row, seconds, 1, 1, flush=True)


if __name__ == "__main__":
    main()
