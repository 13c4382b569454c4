//! What an access does to window memory, on whichever rank that memory is at hand.

use std::mem::MaybeUninit;
use std::slice;

use mpi_adi::{Buffer, Error, Result, error};
use mpi_dataloop::Predefined;
use mpi_op::{Kernel, Op};

/// The bytes in one message or one staged step: a multiple of every element's packed size.
pub(crate) const CHUNK: usize = 30 << 10;

/// The widest element that can be compared and swapped.
pub(crate) const MAX_SWAP: usize = 16;

/// How an accumulate combines its operand with the target.
#[derive(Clone, Copy, Debug)]
pub struct Update {
    pub(crate) op: Op,
    pub(crate) element: Predefined,
    /// Replacing and reading need none.
    kernel: Option<Kernel>,
}

impl Update {
    /// `op` on elements of one predefined type, if the standard defines it there. As in MPICH,
    /// bytes count as unsigned numbers.
    #[inline(always)]
    pub fn new(op: Op, element: Predefined) -> Result<Self> {
        Self::defined(op, element).ok_or_else(|| undefined(op, element))
    }

    /// As [`new`](Self::new), without the reason for a failure.
    #[inline(always)]
    pub fn defined(op: Op, element: Predefined) -> Option<Self> {
        let element = if element == Predefined::Byte { Predefined::Uint8 } else { element };
        let kernel = match op {
            Op::Replace | Op::NoOp => None,
            _ => Some(Kernel::packed(op, mpi_coll::element_of(element)?)?),
        };
        Some(Self { op, element, kernel })
    }

    /// Whether it only reads, and so has no operand.
    #[inline(always)]
    pub fn is_read(&self) -> bool {
        matches!(self.op, Op::NoOp)
    }

    /// Fails unless `len` bytes are whole elements.
    #[inline(always)]
    pub(crate) fn check_whole(&self, len: usize) -> Result<()> {
        match self.kernel.map(|kernel| kernel.stride()) {
            Some(stride) if len != stride && !len.is_multiple_of(stride) => {
                Err(ragged(len, self.element))
            }
            _ => Ok(()),
        }
    }
}

#[cold]
fn ragged(len: usize, element: Predefined) -> Error {
    error!(Type, "{len} bytes are no whole number of {}", element.name())
}

#[cold]
fn undefined(op: Op, element: Predefined) -> Error {
    error!(Op, "{} is not defined for {}", op.name(), element.name())
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Action {
    Put,
    Get,
    Accumulate(Update),
    GetAccumulate(Update),
    /// Its operand is the new value followed by the expected one.
    Swap,
}

impl Action {
    #[inline(always)]
    pub fn is_atomic(&self) -> bool {
        !matches!(self, Self::Put | Self::Get)
    }

    #[inline(always)]
    pub fn has_result(&self) -> bool {
        !matches!(self, Self::Put | Self::Accumulate(_))
    }

    /// The size of the operand for `len` bytes of the target.
    #[inline(always)]
    pub fn operand_len(&self, len: usize) -> usize {
        match self {
            Self::Get => 0,
            Self::GetAccumulate(update) if update.is_read() => 0,
            Self::Swap => 2 * len,
            _ => len,
        }
    }
}

/// A buffer's packed bytes from some point on.
#[derive(Clone, Copy)]
pub(crate) struct Tail<'a>(pub Buffer<'a>, pub usize);

impl<'a> Tail<'a> {
    #[inline(always)]
    pub fn of_raw(start: *const u8, len: usize) -> Self {
        Self(Buffer::bytes(start, len), 0)
    }

    #[inline(always)]
    pub fn skip(self, bytes: usize) -> Self {
        Self(self.0, self.1 + bytes)
    }

    #[inline(always)]
    pub fn contiguous(self) -> Option<*mut u8> {
        self.0.contiguous().map(|start| start.wrapping_add(self.1))
    }

    /// Shows `visit` the next `len` bytes, at most a [`CHUNK`], as one run.
    ///
    /// # Safety
    /// They must be readable.
    #[inline(always)]
    pub unsafe fn packed<R>(self, len: usize, visit: impl FnOnce(*mut u8) -> R) -> R {
        match self.contiguous() {
            Some(start) => visit(start),
            None => staged(|stage| {
                // SAFETY: the caller's promise.
                unsafe { self.0.pack(self.1, &mut stage[..len]) };
                visit(stage.as_mut_ptr().cast())
            }),
        }
    }

    /// # Safety
    /// `len` bytes must be readable here and writable there, and must not overlap.
    #[inline(always)]
    pub unsafe fn copy_to(self, to: Tail<'_>, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match to.contiguous() {
                Some(to) => self.0.pack(self.1, slice::from_raw_parts_mut(to.cast(), len)),
                None => self.scatter(to, len),
            }
        }
    }

    #[inline(never)]
    unsafe fn scatter(self, to: Tail<'_>, len: usize) {
        if self.1 == 0 && to.1 == 0 && len == self.0.len().min(to.0.len()) {
            // SAFETY: as for `copy_to`.
            unsafe { self.0.copy_to(to.0) };
            return;
        }
        for (at, len) in chunks(0, len) {
            // SAFETY: as for `copy_to`.
            unsafe {
                self.skip(at)
                    .packed(len, |run| to.0.unpack(to.1 + at, slice::from_raw_parts(run, len)));
            }
        }
    }
}

/// Lends room for a [`CHUNK`], in a stack frame of its own.
#[inline(never)]
pub(crate) fn staged<R>(visit: impl FnOnce(&mut [MaybeUninit<u8>]) -> R) -> R {
    visit(&mut [const { MaybeUninit::uninit() }; CHUNK])
}

/// The start and length of each [`CHUNK`] of `from..to`.
#[inline(always)]
pub(crate) fn chunks(from: usize, to: usize) -> impl Iterator<Item = (usize, usize)> {
    (from..to).step_by(CHUNK).map(move |at| (at, CHUNK.min(to - at)))
}

/// The origin's side of an access to `len` bytes, which is not zero.
#[derive(Clone, Copy)]
pub(crate) struct Access<'a> {
    pub action: Action,
    pub operand: Tail<'a>,
    pub result: Tail<'a>,
    pub len: usize,
}

impl Access<'_> {
    /// The part that covers `len` bytes from `at` on.
    #[inline(always)]
    pub fn part(&self, at: usize, len: usize) -> Self {
        Self { operand: self.operand.skip(at), result: self.result.skip(at), len, ..*self }
    }

    /// Carries it out, and says whether `target` was written.
    ///
    /// # Safety
    /// `target`, and the operand and result that the action has, must be valid and disjoint. An
    /// atomic action needs the target's update lock.
    #[inline(always)]
    pub unsafe fn execute(&self, target: Tail<'_>) -> bool {
        let Self { action, operand, result, len } = *self;
        // SAFETY: the caller's promise.
        unsafe {
            if action.has_result() {
                target.copy_to(result, len);
            }
            match action {
                Action::Get => return false,
                Action::Put => operand.copy_to(target, len),
                Action::Accumulate(update) | Action::GetAccumulate(update) => match update.kernel {
                    Some(kernel) => combine(kernel, operand, target, len),
                    None if update.is_read() => return false,
                    None => operand.copy_to(target, len),
                },
                Action::Swap => {
                    let one = |tail: Tail| tail.contiguous().expect("an element is one run");
                    let (new, expected) =
                        slice::from_raw_parts(one(operand), 2 * len).split_at(len);
                    if slice::from_raw_parts(one(target), len) != expected {
                        return false;
                    }
                    target.0.unpack(target.1, new);
                }
            }
        }
        true
    }
}

#[inline(always)]
unsafe fn combine(kernel: Kernel, operand: Tail<'_>, target: Tail<'_>, len: usize) {
    // SAFETY: as for `execute`; `len` is whole elements, which are packed in a single run.
    unsafe {
        match (operand.contiguous(), target.contiguous()) {
            (Some(operand), Some(target)) => kernel.combine_raw(operand, target, target, len),
            _ => combine_scattered(kernel, operand, target, len),
        }
    }
}

#[inline(never)]
unsafe fn combine_scattered(kernel: Kernel, operand: Tail<'_>, target: Tail<'_>, len: usize) {
    for (at, len) in chunks(0, len) {
        let (operand, target) = (operand.skip(at), target.skip(at));
        // SAFETY: as for `execute`; a chunk is whole elements.
        unsafe {
            target.packed(len, |values| {
                operand.packed(len, |operand| kernel.combine_raw(operand, values, values, len));
                if target.contiguous().is_none() {
                    target.0.unpack(target.1, slice::from_raw_parts(values, len));
                }
            });
        }
    }
}
