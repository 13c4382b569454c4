//! Accesses on slices, which wait for their results and so need no promise from the caller.

use std::iter;

use bytemuck::Pod;
use mpi_adi::{Buffer, Device, Rank, Result, error};
use mpi_dataloop::Predefined;

use crate::{Place, Update, Window};

/// Accesses that conflict within an epoch, which MPI forbids, leave or read unspecified values.
impl<D: Device> Window<D> {
    /// Copies `data` to `displacement` in the part of `rank`.
    pub fn put<T: Pod>(&self, data: &[T], rank: Rank, displacement: isize) -> Result<()> {
        // SAFETY: a slice is readable.
        unsafe {
            self.put_raw(Buffer::of(data), Place::bytes(rank, displacement, size_of_val(data)))
        }
    }

    /// Fills `result` from `displacement` in the part of `rank`.
    pub fn get<T: Pod>(&self, result: &mut [T], rank: Rank, displacement: isize) -> Result<()> {
        let place = Place::bytes(rank, displacement, size_of_val(result));
        // SAFETY: the slice is borrowed until the result is there.
        unsafe { self.get_raw(Buffer::of_mut(result), place) }?;
        self.await_result(rank)
    }

    /// Combines `data` into the part of `rank`, atomically for each element.
    pub fn accumulate<T: Pod>(
        &self,
        data: &[T],
        rank: Rank,
        displacement: isize,
        update: Update,
    ) -> Result<()> {
        let place = Place::bytes(rank, displacement, size_of_val(data));
        // SAFETY: a slice is readable.
        unsafe { self.accumulate_raw(Buffer::of(data), place, update) }
    }

    /// Combines `value` into the part of `rank` atomically, and returns what was there.
    pub fn fetch_and_update<T: Pod>(
        &self,
        value: T,
        rank: Rank,
        displacement: isize,
        update: Update,
    ) -> Result<T> {
        let (mut old, place) = ([value], Place::bytes(rank, displacement, size_of::<T>()));
        // SAFETY: both arrays outlive the wait.
        unsafe {
            self.get_accumulate_raw(Buffer::of(&[value]), Buffer::of_mut(&mut old), place, update)
        }?;
        self.await_result(rank).map(|()| old[0])
    }

    /// Stores `new` if the target has the bytes of `expected`, atomically, and returns what was there.
    pub fn compare_and_swap<T: Pod>(
        &self,
        expected: T,
        new: T,
        rank: Rank,
        displacement: isize,
    ) -> Result<T> {
        let element = match size_of::<T>() {
            1 => Predefined::Uint8,
            2 => Predefined::Uint16,
            4 => Predefined::Uint32,
            8 => Predefined::Uint64,
            size => return Err(error!(Type, "no integer has {size} bytes")),
        };
        let mut old = new;
        let values = [&raw const new, &raw const expected, &raw mut old].map(<*const T>::cast);
        // SAFETY: the three values have the element's size and outlive the wait.
        unsafe { self.compare_and_swap_raw(values, element, rank, displacement) }?;
        self.await_result(rank).map(|()| old)
    }

    fn await_result(&self, rank: Rank) -> Result<()> {
        self.complete_at(iter::once(self.member(rank)?), false)
    }
}
