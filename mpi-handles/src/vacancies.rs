//! Which slot a pool fills next, and under which handle.

use crate::slots::{LIMIT, Slot, Slots};
use crate::{DIRECT, GENERATIONS, Handle, Kind, QUARANTINE, Storage};

/// The free lists, linked through the slots.
pub(crate) struct Vacancies {
    /// The top of a stack, so that the warmest slot is reused. `DIRECT` ends it.
    direct: u32,
    /// A queue of `waiting` indirect slots: the quarantine.
    oldest: u32,
    newest: u32,
    waiting: u32,
    /// The first slot that was never used.
    pub fresh: u32,
}

impl Vacancies {
    pub const fn new() -> Self {
        Self { direct: 0, oldest: 0, newest: 0, waiting: 0, fresh: DIRECT }
    }

    /// Takes a slot and names it.
    #[inline]
    pub fn take<'a, T>(
        &mut self,
        slots: &'a Slots<T>,
        kind: Kind,
    ) -> Option<(&'a Slot<T>, Handle)> {
        let number = self.direct;
        if number >= DIRECT {
            return self.take_indirect(slots, kind);
        }
        let slot = slots.at(number);
        self.direct = slot.next.get();
        // Generation 0 is left to predefined handles.
        let last = slot.generation.get();
        let generation = if last >= GENERATIONS { 1 } else { last + 1 };
        slot.generation.set(generation);
        Some((slot, Handle::new(Storage::Direct, kind, generation * DIRECT + number)))
    }

    #[cold]
    fn take_indirect<'a, T>(
        &mut self,
        slots: &'a Slots<T>,
        kind: Kind,
    ) -> Option<(&'a Slot<T>, Handle)> {
        let (number, slot);
        if self.waiting > QUARANTINE {
            number = self.oldest;
            slot = slots.at(number);
            self.oldest = slot.next.get();
            self.waiting -= 1;
        } else if self.fresh < LIMIT {
            number = self.fresh;
            slot = slots.provide(number)?;
            self.fresh += 1;
        } else {
            return None;
        }
        Some((slot, Handle::new(Storage::Indirect, kind, number)))
    }

    /// Takes the direct slot `number`, if it is vacant.
    pub fn take_numbered<'a, T>(
        &mut self,
        slots: &'a Slots<T>,
        number: u32,
    ) -> Option<&'a Slot<T>> {
        let slot = slots.at(number);
        if slot.refs.get() != 0 {
            return None;
        }
        if self.direct == number {
            self.direct = slot.next.get();
        } else {
            let mut before = slots.at(self.direct);
            while before.next.get() != number {
                before = slots.at(before.next.get());
            }
            before.next.set(slot.next.get());
        }
        Some(slot)
    }

    /// Lists a slot whose object has gone.
    #[inline]
    pub fn give<T>(&mut self, slots: &Slots<T>, slot: &Slot<T>) {
        let number = Slots::<T>::number(slot.handle());
        if number < DIRECT {
            slot.next.set(self.direct);
            self.direct = number;
        } else {
            self.quarantine(slots, number);
        }
    }

    #[cold]
    fn quarantine<T>(&mut self, slots: &Slots<T>, number: u32) {
        match self.waiting {
            0 => self.oldest = number,
            _ => slots.at(self.newest).next.set(number),
        }
        self.newest = number;
        self.waiting += 1;
    }
}
