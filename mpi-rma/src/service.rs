//! The receiving end of the active messages.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;

use mpi_adi::{ActiveMessage, Buffer, ContextId, Device, Service, Step, error};
use mpi_core::request::Status;
use mpi_dataloop::Datatype;
use mpi_handles::BiasedLock;
use rustc_hash::FxHashMap;

use crate::Lock;
use crate::action::{Access, Action, CHUNK, MAX_SWAP, Tail, staged};
use crate::state::{Member, State};
use crate::wire::{Head, Message, Serial};

/// The windows of one rank, which are all made through the one value of this type that it has.
#[derive(Clone)]
pub struct Windows(pub(crate) Arc<BiasedLock<FxHashMap<ContextId, Arc<State>>>>);

impl Windows {
    /// Starts to serve one-sided messages on `device`.
    pub fn new<D: Device>(device: &D) -> Self {
        const { assert!(size_of::<Head>() + CHUNK <= D::MAX_ACTIVE) };
        let windows = Self(Arc::default());
        let served = windows.clone();
        device.serve(Service::RMA, Arc::new(move |device, message| served.handle(device, message)));
        windows
    }

    /// A message for a window that has gone is dropped.
    fn handle<D: Device>(&self, device: &D, message: ActiveMessage<'_>) {
        let ActiveMessage { envelope, bytes, .. } = message;
        let windows = self.0.lock();
        let Some(state) = windows.get(&envelope.context) else { return };
        let (from, serial) = (&state.members[envelope.source.index()], envelope.note);
        let confirm = || _ = state.send(device, from, (Message::Done, serial), &[], &[]);
        match Message::decode(envelope.tag).expect("the peer speaks this protocol") {
            Message::Access { action, typed } => {
                let (head, operand) = bytes.split_at(size_of::<Head>());
                let layout = typed.then(|| from.link.lock().layout_in.clone());
                let call =
                    Call { action, head: bytemuck::pod_read_unaligned(head), operand, serial };
                let served = match layout {
                    None => call.serve(state, device, from, None),
                    Some(layout) => {
                        layout.and_then(|it| call.serve(state, device, from, Some(&it)))
                    }
                };
                if served.is_none() {
                    state.send(device, from, (Message::Refused, serial), head, &[]);
                }
                from.give_receipt(device, serial);
            }
            Message::Layout { last } => {
                let link = &mut *from.link.lock();
                link.partial_layout.extend_from_slice(bytes);
                if last {
                    let whole = std::mem::take(&mut link.partial_layout);
                    link.layout_in = Datatype::decode(&whole).ok().map(|(layout, _)| layout);
                }
            }
            Message::Flush => {
                from.give_receipt(device, serial);
                confirm();
            }
            Message::Lock(lock) => lock_for(state.clone(), device, envelope.source.index(), lock),
            Message::Unlock(lock) => {
                state.release(device, state.own_control(), lock);
                confirm();
            }
            Message::Post => _ = from.posts.fetch_add(1, Release),
            Message::Complete => _ = state.completes.fetch_add(1, Release),
            Message::Granted => from.granted.store(true, Release),
            Message::Done => settle(device, from, serial, Ok(bytes)),
            Message::Refused => {
                let Head { address, .. } = bytemuck::pod_read_unaligned(bytes);
                let rank = envelope.source;
                let cause = || {
                    error!(
                        RmaRange,
                        "rank {rank} has not attached all the memory of the access at {address:#x}"
                    )
                };
                state.refusal.lock().get_or_insert_with(cause);
                settle(device, from, serial, Err(cause()));
            }
        }
    }
}

/// One message of an access.
struct Call<'a> {
    action: Action,
    head: Head,
    operand: &'a [u8],
    serial: Serial,
}

impl Call<'_> {
    /// Carries it out and sends its result, unless any of the access lies outside the window.
    fn serve(
        &self,
        state: &State,
        device: &impl Device,
        from: &Member,
        layout: Option<&Datatype>,
    ) -> Option<()> {
        let Self { action, head, operand, serial } = *self;
        let base = ptr::with_exposed_provenance(head.address);
        let memory = match layout {
            Some(layout) => layout
                .packed_size(head.count)
                .ok()
                .map(|_| Buffer::new(base, head.count, layout))?,
            None => Buffer::bytes(base, head.count),
        };
        let most = memory.len().checked_sub(head.skip)?.min(CHUNK);
        let len = if action.has_result() { most } else { operand.len() };
        let is_sound = len <= most
            && operand.len() == action.operand_len(len)
            && (!matches!(action, Action::Swap) || len <= MAX_SWAP && layout.is_none());
        if !is_sound || !state.holds(memory) {
            return None;
        }
        let target = Tail(memory, head.skip);
        let execute = |result: *mut u8| {
            let (operand, result) = (Tail(Buffer::of(operand), 0), Tail::of_raw(result, len));
            let _guard = action.is_atomic().then(|| state.own_control().update());
            // SAFETY: the target is window memory, and the callers give room for any result.
            unsafe { Access { action, operand, result, len }.execute(target) };
        };
        let answer = |result: *mut u8| {
            // SAFETY: the callers give the `len` bytes of the result.
            let result = unsafe { std::slice::from_raw_parts(result, len) };
            state.send(device, from, (Message::Done, serial), &[], result);
        };
        match action {
            Action::Put | Action::Accumulate(_) => execute(ptr::dangling_mut()),
            // SAFETY: the target is window memory.
            Action::Get => unsafe { target.packed(len, answer) },
            Action::GetAccumulate(_) | Action::Swap => staged(|stage| {
                execute(stage.as_mut_ptr().cast());
                answer(stage.as_mut_ptr().cast());
            }),
        }
        Some(())
    }
}

/// Queues for this rank's lock on behalf of a member on another host.
fn lock_for<D: Device>(state: Arc<State>, device: &D, member: usize, lock: Lock) {
    let ticket = state.own_control().epoch_lock.request(lock);
    let grant = move |device: &D| {
        if !state.own_control().epoch_lock.is_granted(ticket) {
            return Step::Idle;
        }
        state.signal(device, &state.members[member], Message::Granted);
        Step::Done
    };
    if grant(device) == Step::Idle {
        device.spawn(Box::new(grant));
    }
}

/// Takes the answer to this rank's message `serial`.
fn settle(device: &impl Device, from: &Member, serial: Serial, answer: mpi_adi::Result<&[u8]>) {
    let mut link = from.link.lock();
    let awaited = link.awaited.pop_front_if(|awaited| awaited.serial == serial);
    link.was_refused = awaited.is_some() && answer.is_err();
    link.awaited_bytes -= awaited.as_ref().map_or(0, |awaited| awaited.len);
    if let (Some(awaited), Ok(bytes)) = (&awaited, &answer) {
        // SAFETY: the program keeps the result's buffer until the access is complete.
        unsafe { awaited.result.get().unpack(awaited.skip, &bytes[..awaited.len]) };
    }
    from.done.store(serial, Release);
    drop(link);
    if let Some(promise) = awaited.and_then(|awaited| awaited.promise) {
        promise.fulfil(device, answer.map(|_| Status::EMPTY));
    }
}
