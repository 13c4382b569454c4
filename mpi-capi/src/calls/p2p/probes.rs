//! Probes and matched receives.

use mpi_adi::{Result, Tag};
use mpi_core::p2p::Message;
use mpi_core::request::Source;

use crate::abi::{self, Status};
use crate::edge::{self, Argument, Data, Slot, report, store_status};
use crate::state::{self, Comm, Request};

pub fn probe(
    source: Source,
    tag: Option<Tag>,
    comm: &Comm,
    status: Option<&mut Status>,
) -> Result<()> {
    state::note_probe(comm, source, tag);
    comm.probe(source, tag).map(|found| store_status(status, found))
}

pub fn iprobe(
    source: Source,
    tag: Option<Tag>,
    comm: &Comm,
    status: Option<&mut Status>,
) -> Result<bool> {
    Ok(comm.try_probe(source, tag)?.map(|found| store_status(status, found)).is_some())
}

pub fn mprobe(
    source: Source,
    tag: Option<Tag>,
    comm: &Comm,
    status: Option<&mut Status>,
) -> Result<Message> {
    state::note_probe(comm, source, tag);
    let (message, found) = comm.claim(source, tag)?;
    store_status(status, found);
    Ok(message)
}

pub fn improbe(
    source: Source,
    tag: Option<Tag>,
    comm: &Comm,
    message: Slot<abi::Message>,
    status: Option<&mut Status>,
) -> Result<bool> {
    let Some((claimed, found)) = comm.try_claim(source, tag)? else {
        message.store(abi::MPI_MESSAGE_NULL);
        return Ok(false);
    };
    message.store(edge::new_message(claimed)?);
    store_status(status, found);
    Ok(true)
}

pub unsafe fn mrecv(
    buf: impl Data,
    message: &mut abi::Message,
    status: Option<&mut Status>,
) -> Result<()> {
    // SAFETY: the chapter's contract.
    report(status, unsafe { imrecv(buf, message) }?.wait(state::process()?.device()))
}

pub unsafe fn imrecv(buf: impl Data, message: &mut abi::Message) -> Result<Request> {
    let (device, message) =
        (state::process()?.device(), edge::take_message(message).argument("message")?);
    // SAFETY: the chapter's contract; the process has one device.
    Ok(unsafe {
        match buf.checked() {
            None => message.start_receive_raw(device, buf.buffer()),
            Some(buf) => message.start_checked_receive(device, buf),
        }
    })
}
