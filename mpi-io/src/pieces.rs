//! Cuts a long access in `external32` into pieces, so that converting it takes little memory.

use mpi_adi::Result;
use mpi_dataloop::{Class, Datatype};

use crate::access::Access;
use crate::{Direction, Items, Representation, Transfer};

/// The most bytes of the file in a piece, unless one unit has more.
const PIECE: usize = 4 << 20;

/// What is left of an access. Most are one piece.
pub(crate) struct Pieces<'a> {
    whole: &'a Access,
    /// Bytes of the selection that have had their turn.
    done: usize,
    /// Bytes of memory that have moved.
    pub moved: usize,
}

impl<'a> Pieces<'a> {
    pub fn of(whole: &'a Access) -> Self {
        Self { whole, done: 0, moved: 0 }
    }

    /// Runs `step` on the next piece, which is empty once all are done. `step` is told whether more
    /// follow, and returns the bytes of memory that moved with whether to go on, as this does.
    ///
    /// # Safety
    /// The items allow the access.
    pub unsafe fn advance(
        &mut self,
        step: impl FnOnce(&Access, bool) -> Result<(usize, bool)>,
    ) -> Result<bool> {
        let Access { transfer: Transfer { direction, items }, selection, .. } = self.whole;
        // An atomic access must hold its lock throughout.
        let is_cut = matches!(self.whole.representation, Representation::External32)
            && selection.len > PIECE
            && !self.whole.atomic;
        let left = selection.len - self.done;
        if !is_cut && self.done == 0 {
            let goes_on;
            (self.moved, goes_on) = step(self.whole, false)?;
            self.done = selection.len;
            return Ok(goes_on);
        }
        // An item may be huge, so elements that are all alike are staged as an array of them.
        let element = items.datatype.element().filter(|e| !matches!(e.class(), Class::Pair(..)));
        let unit = element.map_or(items.datatype.clone(), Datatype::from);
        let in_file = unit.external32_size(1).map_or(1, |size| size.max(1));
        let (first, count) = (self.done / in_file, (left / in_file).min(PIECE.div_ceil(in_file)));
        let (skip, len) = (first * unit.size(), count * unit.size());
        let mut stage = Box::<[u8]>::new_uninit_slice(if element.is_some() { len } else { 0 });
        if *direction == Direction::Write && !stage.is_empty() {
            // SAFETY: the caller's promise.
            unsafe { items.buffer().pack(skip, &mut stage) };
        }
        let base = match element {
            Some(_) => stage.as_mut_ptr().cast(),
            None => items.base.wrapping_offset(first as isize * unit.extent()),
        };
        let end = self.done + count * in_file;
        let piece = Access {
            transfer: Transfer {
                direction: *direction,
                items: Items { base, count, datatype: unit },
            },
            disk: self.whole.disk.clone(),
            selection: selection.part(self.done..end),
            representation: self.whole.representation.clone(),
            ..*self.whole
        };
        let (moved, goes_on) = step(&piece, end < selection.len)?;
        if *direction == Direction::Read && !stage.is_empty() {
            // SAFETY: the caller's promise; the read has filled this much of the stage.
            unsafe { items.buffer().unpack(skip, stage[..moved].assume_init_ref()) };
        }
        self.moved += moved;
        // A short read has met the end of the file.
        self.done = if moved < len { selection.len } else { end };
        Ok(goes_on)
    }
}
