//! The [checked](crate::check) sends and receives.

use mpi_adi::{Buffer, Completion, Device, Mode, Poll, Result, error};
use mpi_dataloop::{Datatype, Predefined, Signature};

use super::address::{Origin, Route};
use super::{Destination, Incoming, Message, Outgoing, SendMode, receive};
use crate::Comm;
use crate::check::{Digest, watch};
use crate::request::{Failure, Request};

/// In an envelope's note: the send is a standard one that waits for its receive.
const UNBUFFERED: u32 = 1 << 31;
/// The rest of a note: this for anything, one more than the index of the message's only basic
/// type, or from [`MIXED`] on a hash.
const UNTYPED: u32 = 0;
const MIXED: u32 = 256;

/// Whether a point-to-point message with this note is of a standard send that waits only because
/// it is checked.
pub fn is_unbuffered(note: u32) -> bool {
    note & UNBUFFERED != 0
}

/// A buffer with the datatype that the program gave for it.
#[derive(Clone, Copy)]
pub struct Typed<'a> {
    /// The memory.
    pub buffer: Buffer<'a>,
    /// What its items are.
    pub datatype: &'a Datatype,
}

/// All of a signature that its length does not tell.
fn abbreviate(signature: Signature) -> u32 {
    match signature.element() {
        _ if signature == Signature::UNTYPED => UNTYPED,
        Some(basic) => basic as u32 + 1,
        None => MIXED + (signature.to_bits() % u64::from(UNBUFFERED - MIXED)) as u32,
    }
}

fn labelled(mut route: Route, data: Typed<'_>, mode: SendMode) -> Route {
    let types = abbreviate(data.datatype.signature_of_prefix(data.buffer.len()));
    route.envelope.note = types | if mode == SendMode::Standard { UNBUFFERED } else { 0 };
    route
}

fn compare(message: &Completion, datatype: &Datatype) -> Result<()> {
    let (envelope, bytes) = (message.envelope, message.stored);
    let (sent, wanted) = (envelope.note & !UNBUFFERED, datatype.signature_of_prefix(bytes));
    if sent == UNTYPED || [UNTYPED, sent].contains(&abbreviate(wanted)) {
        return Ok(());
    }
    let sent = match Predefined::ALL.get(sent as usize - 1) {
        Some(basic) => format!("{} x {}", bytes / basic.size().max(1), basic.name()),
        None => format!("{bytes} bytes of mixed types"),
    };
    let wanted = match (wanted.element(), datatype.element()) {
        (Some(_), _) => wanted.to_string(),
        (None, Some(basic)) => basic.name().into(),
        (None, None) => "another sequence of types".into(),
    };
    let (source, tag) = (envelope.source, envelope.tag);
    Err(error!(
        Type,
        "mismatched datatypes: rank {source} sent {sent} (tag {tag}) where the receive expects {wanted}"
    ))
}

fn watch_receive<D: Device>(
    device: &D,
    receive: Request<D>,
    into: Typed<'_>,
    purpose: String,
) -> Request<D> {
    let Request::Transfer(transfer) = receive else { return receive };
    let (buffer, datatype) = (into.buffer.keep(), into.datatype.clone());
    watch(receive, device.lane_of(transfer), purpose, move |device, status| {
        let Poll::Ready(message) = device.peek(transfer) else { return Ok(status) };
        let fail = |error| Failure::new(error, message.envelope.context, status);
        compare(&message, &datatype)
            .and_then(|()| receive::require_whole_elements(buffer.get(), status.bytes))
            .map(|()| status)
            .map_err(fail)
    })
}

impl Message {
    /// The checked form of [`start_receive_raw`](Self::start_receive_raw).
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn start_checked_receive<D: Device>(
        self,
        device: &D,
        into: Typed<'_>,
    ) -> Request<D> {
        // SAFETY: the caller's promise.
        let receive = unsafe { self.start_receive_raw(device, into.buffer) };
        watch_receive(device, receive, into, "a receive of a probed message".into())
    }
}

impl<D: Device> Comm<D> {
    /// The checked form of [`start_send_raw`](Self::start_send_raw).
    ///
    /// # Safety
    /// See [the module](super).
    pub unsafe fn start_checked_send(
        &self,
        data: Typed<'_>,
        (to, tag): Outgoing,
        mode: SendMode,
    ) -> Result<Request<D>> {
        let (Some(route), Destination::Rank(rank)) = (self.route(to, tag)?, to) else {
            return Ok(Request::Complete);
        };
        let (route, context) = (labelled(route, data, mode), self.context());
        let mode = if mode == SendMode::Standard { SendMode::Synchronous } else { mode };
        // SAFETY: the caller's promise, which lasts until the request has been examined.
        let (digest, send) = unsafe {
            (Digest::new(data.buffer), self.start_routed(Some(route), data.buffer, mode)?)
        };
        let purpose = format!("a send to rank {rank} with tag {tag}");
        Ok(watch(send, context, purpose, move |_, status| {
            if !digest.has_changed() {
                return Ok(status);
            }
            let error = error!(
                Buffer,
                "the buffer of the send to rank {rank} (tag {tag}) was changed in flight"
            );
            Err(Failure::new(error, context, status))
        }))
    }

    /// The checked form of [`start_receive_raw`](Self::start_receive_raw).
    ///
    /// # Safety
    /// See [the module](super).
    pub unsafe fn start_checked_receive(
        &self,
        into: Typed<'_>,
        (from, tag): Incoming,
    ) -> Result<Request<D>> {
        // SAFETY: the caller's promise.
        Ok(unsafe { self.start_watched_receive(into, self.origin(from, tag)?) })
    }

    unsafe fn start_watched_receive(&self, into: Typed<'_>, origin: Option<Origin>) -> Request<D> {
        let Some(Origin { pattern, .. }) = origin else { return Request::Complete };
        let source = pattern.source().map_or("any rank".into(), |rank| format!("rank {rank}"));
        let tag = pattern.tag().map_or("any tag".into(), |tag| format!("tag {tag}"));
        // SAFETY: the caller's promise.
        let receive = unsafe { receive::start(self, origin, into.buffer) };
        watch_receive(self.device(), receive, into, format!("a receive from {source} with {tag}"))
    }

    /// The checked form of [`start_exchange_raw`](Self::start_exchange_raw) or, without `data`, of
    /// [`start_replace_raw`](Self::start_replace_raw).
    ///
    /// # Safety
    /// See [the module](super).
    pub unsafe fn start_checked_exchange(
        &self,
        data: Option<Typed<'_>>,
        to: Outgoing,
        into: Typed<'_>,
        from: Incoming,
    ) -> Result<Request<D>> {
        let ((route, origin), mode) = (self.both_ways(to, from)?, SendMode::Standard);
        // SAFETY: the caller's promise.
        unsafe {
            let send = match (data, route) {
                (Some(data), _) => self.start_checked_send(data, to, mode)?,
                (None, Some(route)) => {
                    self.start_copy(labelled(route, into, mode), into.buffer, Mode::Synchronous)?
                }
                (None, None) => Request::Complete,
            };
            Ok(self.join(send, self.start_watched_receive(into, origin)))
        }
    }
}
