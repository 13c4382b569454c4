//! The calls that take a list of requests.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::{ContextId, Device, Result};

use super::{Ended, Phase, Slot, Status, View};

/// Lists up to this long are always searched from their start.
const SHORT: usize = 32;

/// Where the last search of a long list stopped, and so where the next one starts.
///
/// It keeps a loop that completes one request a call from rereading the finished ones each time.
/// Any value is right, so lists and threads may share one.
#[derive(Debug, Default)]
pub struct Bookmark(AtomicUsize);

impl Bookmark {
    /// A bookmark at the start.
    pub const fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    /// Every index below `len`, outwards from the mark: lists complete in either direction.
    #[inline(always)]
    fn indices(&self, len: usize) -> impl Iterator<Item = usize> {
        let mark = if len > SHORT { self.0.load(Relaxed) % len } else { 0 };
        (0..len).map(move |step| {
            let offset = if step % 2 == 1 { step.div_ceil(2) } else { len - step / 2 };
            match mark + offset {
                _ if len <= SHORT => step,
                index if index >= len => index - len,
                index => index,
            }
        })
    }

    #[inline(always)]
    fn set(&self, index: usize, len: usize) {
        if len > SHORT {
            self.0.store(index, Relaxed);
        }
    }
}

/// The answer to "is any of these complete?".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Found<T> {
    /// Yes.
    Complete(T),
    /// Not yet.
    Pending,
    /// Every request is null or inactive.
    NoneActive,
}

/// Questions about a list of requests, which leave it as it is.
pub trait Requests<D: Device> {
    /// Makes progress, and finds the index of a complete request.
    fn find_complete(&self, device: &D, mark: &Bookmark) -> Result<Found<usize>>;

    /// Makes progress, and says whether no request is pending.
    fn are_complete(&self, device: &D, mark: &Bookmark) -> Result<bool>;

    /// `MPI_Request_get_status_some`: tells `each` of every complete request, and counts them.
    /// `None` if no request is active.
    fn peek_some(&self, device: &D, each: impl FnMut(usize, Ended)) -> Result<Option<usize>>;
}

/// Ways to complete some of a list of requests. `each` hears the index and end of each one.
pub trait RequestsMut<D: Device>: Requests<D> {
    /// `MPI_Waitall`. A failed request does not keep the others from completing.
    fn wait_all(&mut self, device: &D, each: impl FnMut(usize, Ended));

    /// `MPI_Waitany`. `None` if no request is active.
    fn wait_any(&mut self, device: &D, mark: &Bookmark) -> Result<Option<(usize, Ended)>>;

    /// `MPI_Waitsome`: the number completed, or `None` if no request is active.
    fn wait_some(&mut self, device: &D, each: impl FnMut(usize, Ended)) -> Result<Option<usize>>;

    /// `MPI_Testsome`: as [`wait_some`](Self::wait_some), but the number may be zero.
    fn test_some(&mut self, device: &D, each: impl FnMut(usize, Ended)) -> Result<Option<usize>>;
}

impl<D: Device, S: Slot<D>> Requests<D> for [S] {
    fn find_complete(&self, device: &D, mark: &Bookmark) -> Result<Found<usize>> {
        Ok(match search(self, device, mark)? {
            Search::Pending(lane) if device.progress(lane) => search(self, device, mark)?,
            found => found,
        }
        .into())
    }

    fn are_complete(&self, device: &D, mark: &Bookmark) -> Result<bool> {
        let mut has_progressed = false;
        for index in mark.indices(self.len()) {
            let view = self[index].view()?;
            while view.phase(device) == Phase::Pending {
                if std::mem::replace(&mut has_progressed, true) {
                    mark.set(index, self.len());
                    return Ok(false);
                }
                device.progress(view.lane(device));
            }
        }
        Ok(true)
    }

    fn peek_some(&self, device: &D, mut each: impl FnMut(usize, Ended)) -> Result<Option<usize>> {
        let Some(lane) = first_active(self, device)? else { return Ok(None) };
        device.progress(lane);
        let mut count = 0;
        for (index, slot) in self.iter().enumerate() {
            let view = slot.view()?;
            if view.phase(device) == Phase::Complete
                && let Some(ended) = view.peek(device)
            {
                each(index, ended);
                count += 1;
            }
        }
        Ok(Some(count))
    }
}

impl<D: Device, S: Slot<D>> RequestsMut<D> for [S] {
    #[inline(always)]
    fn wait_all(&mut self, device: &D, mut each: impl FnMut(usize, Ended)) {
        let mut index = 0;
        while let Some(slot) = self.get_mut(index) {
            each(index, slot.wait(device));
            // One wait usually completes many, which are cheaper to collect together.
            let start = index + 1;
            let complete = |slot: &&S| matches!(slot.view_plain(), Some(View::Complete));
            index = start + self[start..].iter().take_while(complete).count();
            (start..index).for_each(|index| each(index, Ok(Status::NO_MESSAGE)));
            let transfers = self[index..].iter().map_while(
                #[inline(always)]
                |slot| match slot.view_plain() {
                    Some(View::Transfer(transfer)) => Some(transfer),
                    _ => None,
                },
            );
            device.collect(
                transfers,
                #[inline(always)]
                |done| {
                    each(index, Ok(Status::of_message(&done.envelope, done.stored)));
                    index += 1;
                },
            );
            self[start..index].iter_mut().for_each(Slot::clear_plain);
        }
    }

    fn wait_any(&mut self, device: &D, mark: &Bookmark) -> Result<Option<(usize, Ended)>> {
        Ok(wait_for_one(self, device, mark)?.map(|index| (index, self[index].wait(device))))
    }

    fn wait_some(&mut self, device: &D, each: impl FnMut(usize, Ended)) -> Result<Option<usize>> {
        let Some(lane) = first_active(self, device)? else { return Ok(None) };
        // Even if one is complete already, so that a busy peer cannot starve the others.
        device.progress(lane);
        wait_for_one(self, device, &Bookmark::new())?;
        Ok(Some(collect(self, device, each)))
    }

    fn test_some(&mut self, device: &D, each: impl FnMut(usize, Ended)) -> Result<Option<usize>> {
        let Some(lane) = first_active(self, device)? else { return Ok(None) };
        device.progress(lane);
        Ok(Some(collect(self, device, each)))
    }
}

enum Search {
    Complete(usize),
    /// With the lane of a pending request.
    Pending(ContextId),
    NoneActive,
}

impl From<Search> for Found<usize> {
    fn from(search: Search) -> Self {
        match search {
            Search::Complete(index) => Self::Complete(index),
            Search::Pending(_) => Self::Pending,
            Search::NoneActive => Self::NoneActive,
        }
    }
}

fn search<D: Device>(slots: &[impl Slot<D>], device: &D, mark: &Bookmark) -> Result<Search> {
    let mut search = Search::NoneActive;
    for index in mark.indices(slots.len()) {
        let view = slots[index].view()?;
        match view.phase(device) {
            Phase::Inactive => {}
            Phase::Pending => search = Search::Pending(view.lane(device)),
            Phase::Complete => {
                mark.set(index, slots.len());
                return Ok(Search::Complete(index));
            }
        }
    }
    Ok(search)
}

fn wait_for_one<D: Device>(
    slots: &[impl Slot<D>],
    device: &D,
    mark: &Bookmark,
) -> Result<Option<usize>> {
    let settled = || match search(slots, device, mark) {
        Ok(Search::Pending(lane)) => Err(lane),
        Ok(Search::Complete(index)) => Ok(Ok(Some(index))),
        Ok(Search::NoneActive) => Ok(Ok(None)),
        Err(error) => Ok(Err(error)),
    };
    settled().unwrap_or_else(|lane| device.wait_until(lane, || settled().ok()))
}

/// Checks every slot, so that none is completed by a call that fails, and finds a lane to watch.
fn first_active<D: Device>(slots: &[impl Slot<D>], device: &D) -> Result<Option<ContextId>> {
    let mut lane = None;
    for slot in slots {
        let view = slot.view()?;
        if lane.is_none() && view.phase(device) != Phase::Inactive {
            lane = Some(view.lane(device));
        }
    }
    Ok(lane)
}

/// Completes the requests that are ready, and counts them.
fn collect<D: Device>(
    slots: &mut [impl Slot<D>],
    device: &D,
    mut each: impl FnMut(usize, Ended),
) -> usize {
    let mut count = 0;
    for (index, slot) in slots.iter_mut().enumerate() {
        if slot.view().is_ok_and(|view| view.phase(device) == Phase::Complete) {
            each(index, slot.wait(device));
            count += 1;
        }
    }
    count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_visits_every_index_once_from_any_mark() {
        for (len, at) in (0..80).flat_map(|len| (0..90).map(move |at| (len, at))) {
            let mut seen: Vec<_> = Bookmark(AtomicUsize::new(at)).indices(len).collect();
            if len > SHORT {
                assert_eq!(seen[..3], [at % len, (at + 1) % len, (at + len - 1) % len]);
                seen.sort_unstable();
            }
            assert!(seen.into_iter().eq(0..len));
        }
    }
}
