"""Give gdb the command `mpi-queues`, through the message-queue plug-in that a rank names."""

import ctypes
from collections.abc import Iterator
from ctypes import CFUNCTYPE, Structure, byref, c_char, c_char_p, c_int, c_long, c_ulong, c_void_p

import gdb

OK, NO_INFORMATION, END_OF_LIST = range(3)
# In the order of the interface's numbers for them.
QUEUES = ("pending send to", "posted receive from", "unexpected message from")
# The command shows one process at a time, so any pointers will do for these.
IMAGE, PROCESS = c_void_p(1), c_void_p(2)


class Communicator(Structure):
    _fields_ = (
        ("unique_id", c_ulong),
        ("local_rank", c_long),
        ("size", c_long),
        ("name", c_char * 64),
    )


class Operation(Structure):
    _fields_ = (
        ("status", c_int),
        ("local_rank", c_long),
        ("global_rank", c_long),
        ("tag_wild", c_int),
        ("tag", c_long),
        ("length", c_long),
        ("system_buffer", c_int),
        ("buffer", c_ulong),
        ("actual", c_long * 4),
        ("extra_text", c_char * 64 * 5),
    )


def address_of(symbol: str) -> int | None:
    try:
        with gdb.with_parameter("language", "c"):
            return int(gdb.parse_and_eval(f"(unsigned long) &{symbol}"))
    except gdb.error:
        return None


def find_symbol(_image: int, name: bytes, out: int) -> int:
    address = address_of(name.decode())
    c_ulong.from_address(out).value = address or 0
    return OK if address else NO_INFORMATION


def fetch_data(_process: int, address: int, length: int, out: int) -> int:
    try:
        ctypes.memmove(out, bytes(gdb.selected_inferior().read_memory(address, length)), length)
    except gdb.error:
        return NO_INFORMATION
    return OK


class Plugin:
    """The plug-in, set up for the selected inferior. It gets only the callbacks that Ferry's uses."""

    def __init__(self) -> None:
        address = address_of("MPIR_dll_name")
        path = address and gdb.Value(address).cast(gdb.lookup_type("char").pointer()).string()
        if not path:
            raise gdb.GdbError("this process has not loaded libmpi")
        self.library = ctypes.CDLL(path)
        self.library.mqs_dll_error_string.restype = c_char_p
        self.info: dict[int, int] = {}
        self.kept: list[object] = []
        put, get = CFUNCTYPE(None, c_void_p, c_void_p), CFUNCTYPE(c_void_p, c_void_p)
        infos = [put(self.info.__setitem__), get(self.info.get)]
        self.library.mqs_setup_basic_callbacks(self.table(4, *infos, *infos))
        find = CFUNCTYPE(c_int, c_void_p, c_char_p, c_void_p)(find_symbol)
        self.call("setup_image", self.table(2, find), subject=IMAGE)
        self.call("image_has_queues", byref(c_char_p()), subject=IMAGE)
        fetch = CFUNCTYPE(c_int, c_void_p, c_ulong, c_int, c_void_p)(fetch_data)
        self.call("setup_process", self.table(1, get(lambda _: IMAGE.value), fetch))

    def table(self, unused: int, *callbacks: "ctypes._CFunctionType") -> object:
        table = (c_void_p * 8)(
            *[None] * unused, *(ctypes.cast(each, c_void_p) for each in callbacks)
        )
        self.kept += [callbacks, table]
        return table

    def call(self, name: str, *arguments: object, subject: c_void_p = PROCESS) -> bool:
        """Whether there was anything, or an error."""
        code = self.library[f"mqs_{name}"](subject, *arguments)
        if code not in (OK, END_OF_LIST):
            raise gdb.GdbError(self.library.mqs_dll_error_string(code).decode())
        return bool(code == OK)

    def close(self) -> None:
        self.library.mqs_destroy_process_info(c_void_p(self.info[PROCESS.value or 0]))

    def lines(self) -> Iterator[str]:
        self.call("process_has_queues", byref(c_char_p()))
        self.call("update_communicator_list")
        more = self.call("setup_communicator_iterator")
        if not more:
            yield "no communicators: MPI has not started, or has ended"
        while more:
            yield self.heading()
            for queue, words in enumerate(QUEUES):
                self.call("setup_operation_iterator", queue)
                while self.call("next_operation", byref(operation := Operation())):
                    yield f"  {words} {describe(operation)}"
            more = self.call("next_communicator")

    def heading(self) -> str:
        self.call("get_communicator", byref(comm := Communicator()))
        self.call("get_comm_group", members := (c_int * comm.size)())
        name = comm.name.decode(errors="replace") or f"context {comm.unique_id:x}"
        shown = " ".join(map(str, members[:8])) + (" ..." if comm.size > 8 else "")
        return f"{name}: rank {comm.local_rank} of {comm.size} (world ranks {shown})"


def describe(operation: Operation) -> str:
    peer = "any rank" if operation.local_rank < 0 else f"rank {operation.local_rank}"
    if operation.global_rank not in (-1, operation.local_rank):
        peer += f" (world rank {operation.global_rank})"
    tag = "any tag" if operation.tag_wild else f"tag {operation.tag}"
    place = "" if operation.system_buffer else f" at {operation.buffer:#x}"
    return f"{peer}, {tag}, {operation.length} bytes{place}"


class Queues(gdb.Command):
    """Show the rank's communicators, with their pending sends, posted receives and unexpected messages."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        plugin = Plugin()
        try:
            for line in plugin.lines():
                gdb.write(line + "\n")
        finally:
            plugin.close()


Queues("mpi-queues", gdb.COMMAND_STATUS)
