//! Accesses to another process of this host, made by the kernel without that process's help.

use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::{Buffer, Device, Span};

use crate::action::{Access, Action, Tail, chunks, staged};
use crate::regions::footprint;
use crate::state::Member;
use crate::{Flavor, Window};

/// From this size on a system call costs less than the copies that messages make.
const LARGE: usize = 16 << 10;

/// The kernel pins pages for each run, so shorter runs are cheaper to send packed.
const LONG_RUN: usize = 512;

impl<D: Device> Window<D> {
    /// A message is quicker than a system call only while its target is there to answer.
    pub(crate) fn prefers_single_copy(
        &self,
        to: &Member,
        remote: Buffer<'_>,
        access: &Access<'_>,
    ) -> bool {
        let Some(control) = to.control().filter(|_| !to.denies_single_copy.load(Relaxed)) else {
            return false;
        };
        let busy = to.busy.load(Relaxed);
        let is_away = (busy > 0 || self.device().is_crowded()) && self.permit(to).is_passive();
        let suits = (is_away || access.len >= LARGE)
            && (remote.contiguous().is_some() || remote.typed().2.mean_run() >= LONG_RUN)
            // An atomic access must not overtake an earlier one.
            && (!access.action.is_atomic() || to.is_settled())
            && (self.flavor != Flavor::Dynamic || footprint(remote).is_some_and(|bytes| control.publishes(&bytes)));
        if suits && busy > 0 {
            to.busy.store(busy - 1, Relaxed);
            // Or two ranks that aim at each other would each keep finding the other busy.
            self.device().progress(self.state.context);
        }
        suits
    }

    /// Returns how many bytes are done: fewer than all if the system refuses.
    ///
    /// # Safety
    /// The access's buffers must be valid, and `remote` inside the member's window.
    pub(crate) unsafe fn copy_once(
        &self,
        to: &Member,
        remote: Buffer<'_>,
        access: &Access<'_>,
    ) -> usize {
        let (device, mut spans) = (self.device(), Vec::new());
        let run = |start: *mut u8, len| [Span { address: start.expose_provenance(), len }];
        // SAFETY: the caller's promise, and every use below gives valid local memory.
        let read = |local, len, remote: &[Span]| unsafe {
            device.read_remote(to.endpoint, &run(local, len), remote)
        };
        // SAFETY: as above.
        let write = |local, len, remote: &[Span]| unsafe {
            device.write_remote(to.endpoint, &run(local, len), remote)
        };

        let whole = remote.contiguous().map(|start| run(start, access.len));
        let at_once = match (access.action, whole) {
            (Action::Put, Some(whole)) => {
                access.operand.contiguous().map(|from| write(from, access.len, &whole))
            }
            (Action::Get, Some(whole)) => {
                access.result.contiguous().map(|into| read(into, access.len, &whole))
            }
            _ => None,
        };
        let in_stages = || {
            chunks(0, access.len).find_map(|(at, len)| {
                list_spans(remote, at, len, &mut spans);
                let part = access.part(at, len);
                let moved = match access.action {
                    // SAFETY: the caller's promise.
                    Action::Put => unsafe {
                        part.operand.packed(len, |from| write(from, len, &spans))
                    },
                    action => staged(|stage| {
                        let stage = stage.as_mut_ptr().cast();
                        let _guard = to
                            .control()
                            .filter(|_| action.is_atomic())
                            .map(|control| control.update());
                        // SAFETY: the caller's promise; the stage stands in for the target.
                        let changes = || unsafe { part.execute(Tail::of_raw(stage, len)) };
                        read(stage, len, &spans) && (!changes() || write(stage, len, &spans))
                    }),
                };
                (!moved).then_some(at)
            })
        };
        let refused_at = at_once.map_or_else(in_stages, |moved| (!moved).then_some(0));
        refused_at.inspect(|_| to.denies_single_copy.store(true, Relaxed)).unwrap_or(access.len)
    }
}

/// The runs of `len` packed bytes from `skip` on.
fn list_spans(memory: Buffer<'_>, skip: usize, mut len: usize, spans: &mut Vec<Span>) {
    spans.clear();
    if let Some(start) = memory.contiguous() {
        return spans.push(Span { address: start.addr() + skip, len });
    }
    let (base, count, datatype) = memory.typed();
    for (offset, run) in datatype.runs(count, skip) {
        spans.push(Span { address: base.addr().wrapping_add_signed(offset), len: run.min(len) });
        len -= run.min(len);
        if len == 0 {
            break;
        }
    }
}
