//! What the sends and receives do under `mpiexec --check`.

use mpi_adi::Result;
use mpi_core::p2p::{Incoming, Outgoing, SendMode, Typed};

use crate::abi::Status;
use crate::edge::report;
use crate::state::{Comm, Device, Request};

/// Makes a blocking call of a nonblocking one.
#[cold]
pub fn complete(mut request: Request, comm: &Comm, status: Option<&mut Status>) -> Result<()> {
    report(status, request.wait(comm.device()))
}

#[cold]
fn persistent(
    data: Typed,
    comm: &Comm,
    start: impl Fn(&Comm, Typed) -> Result<Request> + Send + Sync + 'static,
) -> Request {
    let (buffer, datatype, held) = (data.buffer.keep(), data.datatype.clone(), comm.clone());
    let start = move |_: &Device| start(&held, Typed { buffer: buffer.get(), datatype: &datatype });
    Request::repeating(comm.context(), start)
}

pub unsafe fn send_init(data: Typed, to: Outgoing, mode: SendMode, comm: &Comm) -> Request {
    // SAFETY: the chapter's contract.
    persistent(data, comm, move |comm, data| unsafe { comm.start_checked_send(data, to, mode) })
}

pub unsafe fn recv_init(into: Typed, from: Incoming, comm: &Comm) -> Request {
    // SAFETY: the chapter's contract.
    persistent(into, comm, move |comm, into| unsafe { comm.start_checked_receive(into, from) })
}
