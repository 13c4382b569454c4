//! Every way to read or write a file.

use libc::iovec;
use mpi_adi::{Device, Rank, Result, error};
use mpi_coll::{Number, Root, Team};
use mpi_core::request::{Request, Status};
use mpi_handles::locked;

use crate::access::Access;
use crate::agreement::agree;
use crate::hints::Hints;
use crate::worker::Worker;
use crate::{Direction, File, Representation, Transfer, page_cache};

/// A nonblocking access of no more bytes than this is done at once: a thread would take longer.
const AT_ONCE: usize = 64 << 10;

/// Where in the view an access starts. A pointer moves on by all that is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum At {
    /// This many etypes in. A negative number is an error.
    Offset(i64),
    /// At this rank's pointer.
    Pointer,
    /// At the shared pointer. In a collective access the ranks follow each other in order.
    Shared,
}

impl<D: Device> File<D> {
    /// The bytes and the etypes that a transfer takes in the file.
    fn measure(&self, transfer: &Transfer) -> Result<(usize, u64)> {
        self.allow(transfer.direction)?;
        let state = locked(&self.state);
        let (representation, unit) = (state.view.representation.clone(), state.tiling.unit);
        let blind = state.tiling.tile.size() == 0;
        drop(state);
        let len = representation.size(&transfer.items)?;
        if !(len as u64).is_multiple_of(unit) {
            return Err(error!(
                Type,
                "{len} bytes are not a whole number of etypes of {unit} bytes"
            ));
        } else if blind && len > 0 && transfer.direction == Direction::Write {
            return Err(error!(
                Arg,
                "the view's filetype is empty, so {len} bytes have nowhere to go"
            ));
        }
        Ok((len, len as u64 / unit))
    }

    /// Collective. This rank's place when all take their `etypes` from the shared pointer in order.
    fn take_in_order(&self, etypes: u64) -> Result<u64> {
        let mut all = vec![0; self.comm.size() as usize];
        self.comm.allgather(&[etypes], &mut all)?;
        let sum = |ranks: &[u64]| ranks.iter().copied().fold(0, u64::saturating_add);
        let mut start = [0];
        if self.comm.rank() == Rank(0) {
            start[0] = self.shared.advance(&self.comm, sum(&all))?;
        }
        self.comm.bcast(&mut start, Root::Rank(Rank(0)))?;
        Ok(start[0].saturating_add(sum(&all[..self.comm.rank().index()])))
    }

    /// Checks an access, and moves the pointer that it uses.
    fn plan(&self, at: At, transfer: Result<Transfer>, collective: bool) -> Result<Access> {
        let measured = transfer.and_then(|transfer| Ok((self.measure(&transfer)?, transfer)));
        let etypes = measured.as_ref().map_or(0, |((_, etypes), _)| *etypes);
        let first = match at {
            At::Shared if collective => Some(self.take_in_order(etypes)?),
            At::Shared => Some(self.shared.advance(&self.comm, etypes)?),
            At::Pointer => self.allow_random_access().map(|()| None)?,
            At::Offset(offset) => {
                self.allow_random_access()?;
                Some(
                    offset
                        .try_into()
                        .map_err(|_| error!(Arg, "the offset {offset} is negative"))?,
                )
            }
        };
        let (((len, _), transfer), mut state) = (measured?, locked(&self.state));
        let selection = state.tiling.select(first.unwrap_or(state.pointer), len)?;
        if first.is_none() {
            state.pointer += etypes;
        }
        let (disk, representation) = (self.disk.clone(), state.view.representation.clone());
        Ok(Access {
            transfer,
            disk,
            selection,
            representation,
            hints: state.hints,
            atomic: state.atomic,
        })
    }

    /// [`plan`](Self::plan) for the usual access: one run of memory that goes as it is to one run of
    /// the file. Any other, and any that is wrong, gives `None` and changes nothing.
    #[inline(always)]
    fn plan_run(&self, at: At, transfer: &Transfer) -> Option<(u64, iovec, Hints)> {
        let Transfer { direction, items } = transfer;
        let len = items.datatype.packed_size(items.count).ok().filter(|&len| len > 0)?;
        let span = iovec { iov_base: items.buffer().contiguous()?.cast(), iov_len: len };
        let mut state = locked(&self.state);
        let first = match at {
            At::Offset(offset) => offset.try_into().ok()?,
            At::Pointer => state.pointer,
            At::Shared => return None,
        };
        let (offset, unit) = (state.tiling.run(first, len)?, state.tiling.unit);
        let is_usual = self.mode.allows(*direction)
            && !(self.mode.sequential || state.atomic || state.view.representation.converts())
            && (len as u64).is_multiple_of(unit);
        if is_usual && at == At::Pointer {
            state.pointer += len as u64 / unit;
        }
        is_usual.then_some((offset, span, state.hints))
    }

    /// Reads or writes; returns the bytes of memory that moved, fewer at the end of the file.
    ///
    /// # Safety
    /// The transfer's memory allows the access, and nothing else writes it meanwhile.
    #[inline]
    pub unsafe fn transfer(&self, at: At, transfer: Transfer) -> Result<usize> {
        // SAFETY: the caller's promise.
        unsafe {
            let Some((offset, span, hints)) = self.plan_run(at, &transfer) else {
                return self.transfer_any(at, transfer);
            };
            page_cache::transfer(&self.disk, &hints, transfer.direction, offset, &mut [span])
        }
    }

    #[inline(never)]
    unsafe fn transfer_any(&self, at: At, transfer: Transfer) -> Result<usize> {
        // SAFETY: the caller's promise.
        unsafe { self.plan(at, Ok(transfer), false)?.alone() }
    }

    /// The collective form of [`transfer`](Self::transfer). A rank that has no transfer to give
    /// passes its error, which then fails the call on all.
    ///
    /// # Safety
    /// The same.
    pub unsafe fn transfer_all(&self, at: At, transfer: Result<Transfer>) -> Result<usize> {
        let access = self.plan(at, self.require_no_split().and(transfer), true);
        // SAFETY: the caller's promise.
        unsafe { Access::together(access, &self.comm) }
    }

    /// The nonblocking form of [`transfer`](Self::transfer).
    ///
    /// # Safety
    /// The same, until the request is complete.
    pub unsafe fn start(&self, at: At, transfer: Transfer) -> Result<Request<D>> {
        let access = self.plan(at, Ok(transfer), false)?;
        if access.selection.len <= AT_ONCE || calls_back(&access.representation) {
            // SAFETY: the caller's promise.
            let moved = unsafe { access.alone() };
            return Ok(Request::done(self.comm.context(), moved.map(Status::of_bytes)));
        }
        // SAFETY: the caller's promise.
        Ok(self.defer(&self.independent, move || unsafe { access.alone() }))
    }

    /// The nonblocking form of [`transfer_all`](Self::transfer_all), whose errors come with the
    /// request, but for the one that is passed in. There is none at the shared pointer.
    ///
    /// # Safety
    /// The same, until the request is complete.
    pub unsafe fn start_all(&self, at: At, transfer: Result<Transfer>) -> Result<Request<D>> {
        if at == At::Shared {
            return Err(error!(UnsupportedOperation, "ordered access cannot be nonblocking"));
        }
        let refusal = transfer.as_ref().err().cloned();
        let (access, comm) = (self.plan(at, transfer, true), self.background.clone());
        let request = if calls_back(&self.view().representation) {
            // SAFETY: the caller's promise.
            let moved = access.and_then(|access| unsafe { access.alone() });
            self.defer(&self.collective, move || agree(&comm, moved))
        } else {
            // SAFETY: the caller's promise.
            self.defer(&self.collective, move || unsafe { Access::together(access, &comm) })
        };
        refusal.map_or(Ok(request), Err)
    }

    fn defer(
        &self,
        worker: &Worker,
        job: impl FnOnce() -> Result<usize> + Send + 'static,
    ) -> Request<D> {
        let ((request, promise), comm) =
            (Request::promised(self.comm.context()), self.comm.clone());
        worker.submit(move || promise.fulfil(comm.device(), job().map(Status::of_bytes)));
        request
    }

    /// Begins a split collective, and does all its work.
    ///
    /// # Safety
    /// As for [`transfer`](Self::transfer).
    pub unsafe fn begin_all(&self, at: At, transfer: Result<Transfer>) -> Result<()> {
        let direction = transfer.as_ref().map_or(Direction::Read, |transfer| transfer.direction);
        // SAFETY: the caller's promise.
        let moved = unsafe { self.transfer_all(at, transfer) }?;
        locked(&self.state).split = Some((direction, moved));
        Ok(())
    }

    /// Ends the split collective; returns the bytes of memory that moved.
    pub fn end_all(&self, direction: Direction) -> Result<usize> {
        let begun = locked(&self.state).split.take_if(|split| split.0 == direction);
        Ok(begun.ok_or_else(|| error!(Io, "no such split collective has begun"))?.1)
    }

    pub(crate) fn require_no_split(&self) -> Result<()> {
        match locked(&self.state).split {
            Some(_) => Err(error!(Io, "a split collective on the file has not ended")),
            None => Ok(()),
        }
    }

    /// Reads numbers; returns how many there were.
    pub fn read<N: Number>(&self, at: At, numbers: &mut [N]) -> Result<usize> {
        // SAFETY: the slice is borrowed exclusively, and any bytes are numbers.
        Ok(unsafe { self.transfer(at, Transfer::of(Direction::Read, &raw mut *numbers)) }?
            / size_of::<N>())
    }

    /// Writes numbers.
    pub fn write<N: Number>(&self, at: At, numbers: &[N]) -> Result<()> {
        // SAFETY: the slice is only read.
        unsafe { self.transfer(at, Transfer::of(Direction::Write, numbers)) }.map(drop)
    }

    /// The collective form of [`read`](Self::read).
    pub fn read_all<N: Number>(&self, at: At, numbers: &mut [N]) -> Result<usize> {
        // SAFETY: the slice is borrowed exclusively, and any bytes are numbers.
        Ok(unsafe { self.transfer_all(at, Ok(Transfer::of(Direction::Read, &raw mut *numbers))) }?
            / size_of::<N>())
    }

    /// The collective form of [`write`](Self::write).
    pub fn write_all<N: Number>(&self, at: At, numbers: &[N]) -> Result<()> {
        // SAFETY: the slice is only read.
        unsafe { self.transfer_all(at, Ok(Transfer::of(Direction::Write, numbers))) }.map(drop)
    }
}

/// Whether it runs the program's code, which may not expect another thread.
fn calls_back(representation: &Representation) -> bool {
    matches!(representation, Representation::User(_))
}
