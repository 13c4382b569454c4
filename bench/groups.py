"""The rows that are timed, in groups."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Group:
    """Rows that share one job, and the speed-up they are to reach as a geometric mean."""

    target: float  # zero if there is none
    rows: str
    ranks: int = 2
    mode: str = "shm"  # picks each library's settings
    threads: bool = False
    without: tuple[str, ...] = ()
    language: str = "c"
    busy: bool = False  # another process computes meanwhile


NEVER_YIELD = ("mpich", "mvapich")  # on shared cores they take a hundred times longer
HEADLINE = {
    "latency": Group(1.4, "pingpong:1 pingpong:32 pingpong:512 ssend:1 bsend:32 ring:1 ring:512"),
    "rate": Group(2.2, "stream:1 stream:32 stream:512"),
    "bandwidth": Group(
        1.8, "pingpong:8192 pingpong:131072 pingpong:4194304 ring:131072 stream:16384"
    ),
    "matching": Group(2.5, "posted:64 posted:2048 unexpected:64 unexpected:2048"),
    "datatypes": Group(
        2.5,
        "pack_strided:16384 pack_face:96 pack_transpose:512 pack_particles:4096 pack_ragged:4096 "
        "send_strided:64 send_strided:65536 send_face:96 send_transpose:512 send_particles:4096 "
        "send_ragged:4096 commit:96",
    ),
    "collectives": Group(
        1.7,
        "barrier:0 bcast:1 bcast:131072 reduce:1 reduce:131072 allreduce:1 allreduce:1024 "
        "allreduce:131072 allreduce:2097152 iallreduce:1 allgather:1 allgather:16384 "
        "alltoall:1 alltoall:16384",
    ),
    "rma": Group(
        2.0,
        "put:1 put:16384 get:1 accumulate:1 accumulate:16384 fetch_and_op:1 put_created:1 "
        "accumulate_created:1024 fence:1",
        without=("mpich",),  # gives wrong results in allocated windows
    ),
    "objects": Group(4.0, "attributes:32 comm_dup:4 comm_split:1"),
    "threads": Group(1.7, "pingpong:1 stream:1 allreduce:1", threads=True),
    "parallel": Group(2.0, "apart:20000 together:2000", ranks=1, mode="unbound", threads=True),
    "io": Group(2.0, "write_all:8 write_all:8192 read_all:8 read_all:8192"),
    "crowded": Group(
        2.0,
        "barrier:0 allreduce:1 allreduce:131072 bcast:131072 alltoall:128 ring:512",
        ranks=8,
        mode="crowded",
        without=NEVER_YIELD,
    ),
    "tcp": Group(
        1.5, "pingpong:1 stream:1 pingpong:131072 ring:1024", mode="tcp", without=("ompi-ucx",)
    ),
    "startup": Group(10.0, "launch:2 launch:16", mode="crowded"),
}

CROWD = "barrier:0 allreduce:1 allreduce:16384 bcast:16384 alltoall:16 ring:512"
FURTHER = {
    "more-collectives": Group(
        0,
        "gather:1 gather:16384 scatter:1 scatter:16384 scan:1 scan:16384 reduce_scatter:1 "
        "reduce_scatter:16384 gatherv:4 scatterv:4 allgatherv:4 alltoallv:4 alltoallv:16384 "
        "alltoallw:4 neighbours:4 neighbours:16384 allreduce_init:1 allreduce_init:16384",
    ),
    "requests": Group(
        0,
        "persistent:1 persistent:16384 partitioned:4 partitioned:8192 wildcards:1 probe:1 "
        "waitany:4096",
    ),
    "independent-io": Group(0, "write_at:8 write_at:8192 read_at:8 read_at:8192"),
    # Only Open MPI and Intel MPI have settings for spawning here.
    "spawn": Group(0, "spawn:1", ranks=1, mode="spawn", without=("mpich", "mvapich", "ompi-ucx")),
    **{
        f"ranks-{ranks}": Group(0, CROWD, ranks, "crowded", without=NEVER_YIELD)
        for ranks in (3, 5, 16, 64)
    },
    "beside-busy": Group(0, "pingpong:1 pingpong:131072 allreduce:1 ring:512", busy=True),
    "fortran": Group(
        0,
        "f_pingpong:1 f_pingpong:131072 f_stream:1 f_allreduce:1 f_allreduce:1024",
        language="fortran",
    ),
    "mpi4py": Group(
        0,
        "pingpong:1 pingpong:131072 objects:1 stream:1 allreduce:1 allreduce:16384",
        language="python",
    ),
    "growth": Group(
        0,
        "posted:2048 posted:20480 unexpected:2048 unexpected:20480 comms:200 comms:2000 "
        "pack_ragged:4096 pack_ragged:40960 attributes:32 attributes:320 comm_dup:32 comm_dup:320",
    ),
}
GROUPS = HEADLINE | FURTHER
