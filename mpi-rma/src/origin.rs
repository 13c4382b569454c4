//! The sending end of the active messages.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{iter, slice};

use mpi_adi::{Buffer, Device, Result};
use mpi_core::request::Request;
use mpi_dataloop::Datatype;

use crate::Window;
use crate::action::{Access, CHUNK, chunks};
use crate::state::{Awaited, Link, Member};
use crate::wire::{Head, Message, Serial, has_reached};

/// The bytes that may wait to leave for one member, and the bytes that may be due from it.
const IN_FLIGHT: usize = 1 << 20;

/// Keeps the numbers that are compared close together, since they wrap.
const MOST_UNANSWERED: Serial = 1 << 20;

/// A member that takes this long to answer is computing or asleep.
const PATIENCE: Duration = Duration::from_micros(200);

/// How many accesses then go by single copy. Each further such wait in a row quadruples it, until
/// the waits are a small part of the time, while one stray delay costs little.
const BUSY_ACCESSES: u32 = 32;
const MOST_QUADRUPLINGS: u32 = 5;

impl<D: Device> Window<D> {
    /// Sends the bytes of `access` from `from` on. `remote` is in the member's addresses.
    ///
    /// # Safety
    /// The operand must be readable now, and the result writable until it has arrived.
    pub(crate) unsafe fn send_access(
        &self,
        to: &Member,
        remote: Buffer<'_>,
        access: &Access<'_>,
        from: usize,
    ) {
        let ((base, count, layout), typed) = (remote.typed(), remote.contiguous().is_none());
        let (action, message) = (access.action, Message::Access { action: access.action, typed });
        self.messaged.store(true, Relaxed);
        for (skip, len) in chunks(from, access.len) {
            let (head, operand_len) =
                (Head { address: base.addr(), count, skip }, action.operand_len(len));
            // The lock keeps the messages in the order of their numbers, each after its layout.
            let mut link = to.link.lock();
            if typed && !link.layout_out.as_ref().is_some_and(|sent| sent.ptr_eq(layout)) {
                self.send_layout(to, &mut link, layout);
            }
            let serial = number(to, action.has_result());
            if action.has_result() {
                link.awaited.push_back(Awaited {
                    serial,
                    result: access.result.0.keep(),
                    skip,
                    len,
                    promise: None,
                });
                link.awaited_bytes += len;
            }
            let send = |operand: &[u8]| {
                self.state.send(
                    self.device(),
                    to,
                    (message, serial),
                    bytemuck::bytes_of(&head),
                    operand,
                )
            };
            let backlog = match operand_len {
                0 => send(&[]),
                // SAFETY: the caller's promise.
                len => unsafe {
                    access
                        .operand
                        .skip(skip)
                        .packed(len, |run| send(slice::from_raw_parts(run, len)))
                },
            };
            let in_flight = backlog.max(link.awaited_bytes);
            drop(link);
            if serial.is_multiple_of(MOST_UNANSWERED) {
                self.ask(to, Message::Flush);
            }
            if in_flight > IN_FLIGHT {
                self.wait(|| {
                    let backlog = self.device().backlog(to.endpoint, self.state.context);
                    backlog.max(to.link.lock().awaited_bytes) <= IN_FLIGHT / 2
                });
            }
        }
    }

    #[cold]
    fn send_layout(&self, to: &Member, link: &mut Link, layout: &Datatype) {
        let mut encoded = Vec::new();
        layout.encode(&mut encoded);
        let mut pieces = encoded.chunks(CHUNK).peekable();
        while let Some(piece) = pieces.next() {
            let message = Message::Layout { last: pieces.peek().is_none() };
            self.state.send(self.device(), to, (message, 0), &[], piece);
        }
        link.layout_out = Some(layout.clone());
    }

    /// Sends a message that will be answered.
    pub(crate) fn ask(&self, to: &Member, message: Message) {
        let _order = to.link.lock();
        self.state.send(self.device(), to, (message, number(to, true)), &[], &[]);
    }

    /// Makes sure that the member will say when it has done all that was sent to it.
    pub(crate) fn ask_to_settle(&self, to: &Member) {
        if to.receipts.is_none() && to.asked.load(Relaxed) != to.sent.load(Relaxed) {
            self.ask(to, Message::Flush);
        }
    }

    /// Waits for the answers that are due and, if `remotely`, until all that was sent is served.
    /// Notes a member that is slow about it.
    fn await_answers(&self, from: &Member, remotely: bool) {
        let (sent, asked) = (from.sent.load(Relaxed), from.asked.load(Relaxed));
        // Without receipts the last answer tells, and later messages are another thread's.
        let sent = (remotely && from.receipts.is_some()).then_some(sent);
        let (mut looks, mut since) = (0_u32, None);
        self.wait(|| {
            // A prompt answer comes before the clock is read.
            looks = looks.wrapping_add(1);
            if looks == 32 {
                since = Some(Instant::now());
            }
            from.has_done(asked) && sent.is_none_or(|sent| has_reached(from.served(), sent))
        });
        if since.is_some_and(|since| since.elapsed() > PATIENCE) {
            let earlier = from.long_waits.load(Relaxed).min(MOST_QUADRUPLINGS);
            from.long_waits.store(earlier + 1, Relaxed);
            from.busy.store(BUSY_ACCESSES << (2 * earlier), Relaxed);
        } else if looks > 1 {
            from.long_waits.store(0, Relaxed);
        }
    }

    /// Completes the accesses to `members` here and, if `remotely`, at the targets too.
    #[inline(never)]
    pub(crate) fn complete_at<'m>(
        &self,
        members: impl Iterator<Item = &'m Member> + Clone,
        remotely: bool,
    ) -> Result<()> {
        if !self.messaged.load(Relaxed) {
            return Ok(());
        }
        if remotely {
            members.clone().for_each(|member| self.ask_to_settle(member));
        }
        self.settle_rdma(members.clone(), remotely);
        members
            .filter(|member| !member.is_settled())
            .for_each(|member| self.await_answers(member, remotely));
        self.state.refusal.lock().take().map_or(Ok(()), Err)
    }

    /// A request that is complete once the results due from `from` have arrived.
    pub(crate) fn request_results(&self, from: &Member) -> Request<D> {
        self.settle_rdma(iter::once(from), false);
        if !self.messaged.load(Relaxed) {
            return Request::COMPLETE;
        }
        let mut link = from.link.lock();
        let Link { awaited, was_refused, .. } = &mut *link;
        match awaited.back_mut() {
            // Another thread may have taken a refusal since the access began.
            None if std::mem::take(was_refused) => {
                drop(link);
                let Some(refusal) = self.state.refusal.lock().clone() else {
                    return Request::COMPLETE;
                };
                let (request, promise) = Request::promised(self.state.context);
                promise.fulfil(self.device(), Err(refusal));
                request
            }
            None => Request::COMPLETE,
            Some(Awaited { promise: slot @ None, .. }) => {
                let (request, promise) = Request::promised(self.state.context);
                *slot = Some(promise);
                request
            }
            // The last answer has its request already, so ask for one more.
            Some(_) => {
                let ((request, promise), serial) =
                    (Request::promised(self.state.context), number(from, true));
                let promise = Some(promise);
                link.awaited.push_back(Awaited {
                    serial,
                    result: Default::default(),
                    skip: 0,
                    len: 0,
                    promise,
                });
                self.state.send(self.device(), from, (Message::Flush, serial), &[], &[]);
                request
            }
        }
    }
}

/// Numbers the next message. The caller holds the member's link.
#[inline]
fn number(to: &Member, answered: bool) -> Serial {
    let serial = to.sent.load(Relaxed).wrapping_add(1);
    to.sent.store(serial, Relaxed);
    if answered {
        to.asked.store(serial, Relaxed);
    }
    serial
}
