//! The memory of a pool: numbered slots that never move.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use crate::{DIRECT, Handle, Storage};

/// One past the last slot number.
pub(crate) const LIMIT: u32 = 1 << Handle::INDEX_BITS;

/// A word that only the holder of the pool's lock writes.
pub(crate) struct Guarded(AtomicU32);

impl Guarded {
    const fn new(value: u32) -> Self {
        Self(AtomicU32::new(value))
    }

    #[inline]
    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    #[inline]
    pub fn set(&self, value: u32) {
        self.0.store(value, Relaxed);
    }

    /// Counts up. A count that reaches the top stays there: a leak, never a dangling reference.
    #[inline]
    pub fn increment(&self) {
        self.set(self.get().saturating_add(1));
    }

    /// Counts down and returns what is left.
    #[inline]
    pub fn decrement(&self) -> u32 {
        let left = self.get() - u32::from(self.get() != u32::MAX);
        self.set(left);
        left
    }
}

/// Room for one object. All zeros is a vacant indirect slot.
pub(crate) struct Slot<T> {
    /// The handle while it is valid, else a value that does not lead to this slot.
    tag: AtomicU32,
    /// The handle of the present or last occupant.
    pub name: Guarded,
    /// How often the handle was given out and not yet removed.
    pub shares: Guarded,
    /// The `Ref`s, plus one while `shares` is not zero. The value exists while this is not zero.
    pub refs: Guarded,
    /// The next slot on the free list.
    pub next: Guarded,
    /// The last generation that a direct slot issued.
    pub generation: Guarded,
    value: UnsafeCell<MaybeUninit<T>>,
}

impl<T> Slot<T> {
    const fn direct(number: u32) -> Self {
        Self {
            tag: AtomicU32::new(!number),
            name: Guarded::new(0),
            shares: Guarded::new(0),
            refs: Guarded::new(0),
            next: Guarded::new(number + 1),
            generation: Guarded::new(0),
            value: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    #[inline]
    pub fn handle(&self) -> Handle {
        Handle::from_raw(self.name.get() as i32)
    }

    #[inline]
    pub fn value(&self) -> NonNull<T> {
        NonNull::from(&self.value).cast()
    }

    /// Makes look-ups succeed. Pairs with the acquire in `answers_to`.
    #[inline]
    pub fn publish(&self) {
        self.tag.store(self.name.get(), Release);
    }

    /// Leaves it to the slow look-up. The tag leads to the next slot, and so matches no handle here.
    pub fn veil(&self) {
        self.tag.store(self.name.get() ^ 1, Release);
    }

    /// Makes look-ups fail.
    #[inline]
    pub fn hide(&self) {
        self.tag.store(!self.name.get(), Relaxed);
    }

    #[inline]
    fn answers_to(&self, handle: Handle) -> bool {
        self.tag.load(Acquire) == handle.raw() as u32
    }
}

/// Slots below [`DIRECT`] are inline. Block `b` holds the numbers from `2^b` up to `2^(b + 1)`.
pub(crate) struct Slots<T> {
    direct: [Slot<T>; DIRECT as usize],
    blocks: [AtomicPtr<Slot<T>>; Handle::INDEX_BITS as usize],
}

impl<T> Slots<T> {
    /// Vacant slots, each direct one linked to the next.
    pub const fn new() -> Self {
        let mut direct = [const { Slot::direct(0) }; DIRECT as usize];
        let mut number = 1;
        while number < DIRECT {
            direct[number as usize] = Slot::direct(number);
            number += 1;
        }
        Self { direct, blocks: [const { AtomicPtr::new(ptr::null_mut()) }; _] }
    }

    /// The number of the slot where `handle` would be.
    #[inline]
    pub fn number(handle: Handle) -> u32 {
        match handle.storage() {
            Storage::Indirect => handle.index(),
            _ => handle.index() % DIRECT,
        }
    }

    /// The slot of a valid handle. One comparison checks storage, kind and generation.
    #[inline]
    pub fn find(&self, handle: Handle) -> Option<&Slot<T>> {
        self.find_direct(handle).or_else(|| self.find_indirect(handle))
    }

    #[inline(always)]
    pub fn find_direct(&self, handle: Handle) -> Option<&Slot<T>> {
        Some(&self.direct[(handle.index() % DIRECT) as usize])
            .filter(|slot| slot.answers_to(handle))
    }

    #[cold]
    fn find_indirect(&self, handle: Handle) -> Option<&Slot<T>> {
        let direct = &self.direct[(handle.index() % DIRECT) as usize];
        if direct.answers_to(Handle::from_raw(handle.raw() ^ 1)) {
            return Some(direct);
        }
        let slot = self.indirect(handle.index())?;
        (handle.storage() == Storage::Indirect && slot.answers_to(handle)).then_some(slot)
    }

    /// A slot that is known to exist.
    #[inline]
    pub fn at(&self, number: u32) -> &Slot<T> {
        match self.direct.get(number as usize) {
            Some(slot) => slot,
            None => self.indirect(number).expect("a slot in use has a block"),
        }
    }

    fn indirect(&self, number: u32) -> Option<&Slot<T>> {
        let order = number.checked_ilog2()?;
        // Pairs with the release in `provide`.
        let block = NonNull::new(self.blocks.get(order as usize)?.load(Acquire))?;
        // SAFETY: the block has `2^order` valid slots and lives as long as `self`.
        Some(unsafe { block.add((number - (1 << order)) as usize).as_ref() })
    }

    /// Allocates the block of the indirect slot `number` if it has none. Needs the pool's lock.
    pub fn provide(&self, number: u32) -> Option<&Slot<T>> {
        let order = number.ilog2() as usize;
        let block = self.blocks.get(order)?;
        if block.load(Relaxed).is_null() {
            // SAFETY: a slot's size is not zero.
            block.store(unsafe { System.alloc_zeroed(Self::layout(order)?) }.cast(), Release);
        }
        self.indirect(number)
    }

    /// The direct slots, and the address and length of each block.
    pub fn parts(&self) -> (&[Slot<T>], impl Iterator<Item = (*const Slot<T>, usize)>) {
        let blocks = self
            .blocks
            .iter()
            .enumerate()
            .map(|(order, block)| (block.load(Acquire).cast_const(), 1 << order));
        (&self.direct, blocks.filter(|(first, _)| !first.is_null()))
    }

    fn layout(order: usize) -> Option<Layout> {
        Layout::array::<Slot<T>>(1 << order).ok()
    }
}

impl<T> Drop for Slots<T> {
    fn drop(&mut self) {
        for (order, block) in self.blocks.iter_mut().enumerate() {
            if let (Some(block), Some(layout)) =
                (NonNull::new(*block.get_mut()), Self::layout(order))
            {
                // SAFETY: `provide` allocated the block with this layout.
                unsafe { System.dealloc(block.as_ptr().cast(), layout) };
            }
        }
    }
}
