//! The bytes of a file that a rank sees.

use std::ops::Range;

use mpi_adi::{Result, error};
use mpi_dataloop::{Datatype, Predefined, Progression};

use crate::Representation;

/// The arguments of `MPI_File_set_view`.
#[derive(Clone)]
pub struct View {
    /// Where the first copy of `filetype` starts, in bytes.
    pub displacement: u64,
    /// The unit of offsets.
    pub etype: Datatype,
    /// What is seen, repeated to the end of the file.
    pub filetype: Datatype,
    /// How the data is written.
    pub representation: Representation,
}

impl Default for View {
    /// Every byte.
    fn default() -> Self {
        let byte = Datatype::from(Predefined::Byte);
        let representation = Representation::Native;
        Self { displacement: 0, etype: byte.clone(), filetype: byte, representation }
    }
}

/// A view in terms of the file. A *position* counts the bytes seen; an *offset* counts all.
#[derive(Clone)]
pub(crate) struct Tiling {
    pub displacement: u64,
    pub tile: Datatype,
    /// Bytes in an etype, at least 1.
    pub unit: u64,
}

impl Tiling {
    pub fn of(view: &View, writable: bool) -> Result<Self> {
        check_order("etype", &view.etype, writable)?;
        check_order("filetype", &view.filetype, writable)?;
        let tile = view.representation.in_file(&view.filetype)?;
        let unit = view.representation.in_file(&view.etype)?.size();
        if !tile.size().is_multiple_of(unit) {
            let size = tile.size();
            return Err(error!(Arg, "a filetype of {size} bytes is not made of etypes of {unit}"));
        }
        Ok(Self { displacement: view.displacement, tile, unit: unit.max(1) as u64 })
    }

    /// `len` bytes from etype `first` on.
    pub fn select(&self, first: u64, len: usize) -> Result<Selection> {
        if len == 0 || self.tile.size() == 0 {
            return Ok(Selection { tiling: self.clone(), start: 0, len: 0, tiles: 0 });
        }
        let selection =
            || {
                let start = usize::try_from(first.checked_mul(self.unit)?).ok()?;
                let tiles = start.checked_add(len)?.div_ceil(self.tile.size());
                let (all, origin) =
                    (self.tile.footprint(tiles).ok()?, isize::try_from(self.displacement).ok()?);
                (origin.checked_add(all.end).is_some() && origin + all.start >= 0)
                    .then(|| Selection { tiling: self.clone(), start, len, tiles })
            };
        selection().ok_or_else(|| {
            error!(Arg, "{len} bytes at offset {first} of the view lie outside any possible file")
        })
    }

    /// The offset of `len` bytes from etype `first` on, if the view has no holes and a file can
    /// reach so far.
    #[inline]
    pub fn run(&self, first: u64, len: usize) -> Option<u64> {
        let origin = self.tile.contiguous_offset(usize::MAX).filter(|_| self.tile.size() > 0)?;
        let origin = self.displacement.checked_add_signed(origin as i64)?;
        let offset = first.checked_mul(self.unit)?.checked_add(origin)?;
        (offset.checked_add(len as u64)? <= i64::MAX as u64).then_some(offset)
    }

    /// The offset of an etype. A view that sees nothing has them all at its displacement.
    pub fn offset_of(&self, etype: u64) -> Result<u64> {
        let byte = self.select(etype, 1)?;
        Ok(if byte.len == 0 { self.displacement } else { byte.offset_of(0) })
    }

    /// The first etype that starts at or after the end of a file of `size` bytes.
    pub fn end(&self, size: u64) -> u64 {
        let past = |etype| self.offset_of(etype as u64).map_or(true, |offset| offset >= size);
        if self.tile.size() == 0 { 0 } else { first_where(0..isize::MAX as usize, past) as u64 }
    }
}

/// The standard asks that displacements be neither negative nor decreasing, and that what can be
/// written does not overlap. The class is the one that ROMIO gives.
fn check_order(name: &str, datatype: &Datatype, writable: bool) -> Result<()> {
    let fault = if datatype.true_lb() < 0 {
        "has a negative displacement"
    } else if datatype.is_ascending(1) {
        return Ok(());
    } else if !datatype.runs(1, 0).is_sorted_by_key(|run| run.0) {
        "has displacements that decrease"
    } else if writable {
        "overlaps itself, which only a read-only file allows"
    } else {
        return Ok(());
    };
    Err(error!(Io, "the {name} {fault}"))
}

/// The first index that passes a test which all after it pass too, or else the range's end.
fn first_where(mut range: Range<usize>, test: impl Fn(usize) -> bool) -> usize {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        range = if test(middle) { range.start..middle } else { middle + 1..range.end };
    }
    range.start
}

/// The bytes of one access, indexed from 0. All have valid offsets.
pub(crate) struct Selection {
    tiling: Tiling,
    start: usize,
    pub len: usize,
    tiles: usize,
}

impl Selection {
    /// Some of its bytes.
    pub fn part(&self, indices: Range<usize>) -> Self {
        let (start, len) = (self.start + indices.start, indices.len());
        Self { tiling: self.tiling.clone(), start, len, tiles: self.tiles }
    }

    /// Whether each byte lies after the one before, as the standard asks of a view for writing.
    pub fn is_ascending(&self) -> bool {
        self.tiling.tile.is_ascending(self.tiles)
    }

    /// About how many runs it has.
    pub fn run_count(&self) -> usize {
        match self.tiling.tile.contiguous_offset(self.tiles) {
            Some(_) => 1,
            None => self.len.div_ceil(self.tiling.tile.mean_run()),
        }
    }

    fn absolute(&self, offset: isize) -> u64 {
        self.tiling.displacement.wrapping_add_signed(offset as i64)
    }

    pub fn offset_of(&self, index: usize) -> u64 {
        self.runs(index..index + 1).next().expect("the byte is selected").0
    }

    /// A range of offsets that holds it all, which is tight if it is ascending.
    pub fn span(&self) -> Range<u64> {
        if self.len > 0 && self.is_ascending() {
            return self.offset_of(0)..self.offset_of(self.len - 1) + 1;
        }
        let all = self.tiling.tile.footprint(self.tiles).expect("checked when it was selected");
        self.absolute(all.start)..self.absolute(all.end)
    }

    /// The first of `indices` that lies at or after `offset`, if it is ascending.
    pub fn first_from(&self, offset: u64, indices: Range<usize>) -> usize {
        first_where(indices, |index| self.offset_of(index) >= offset)
    }

    /// Its offset, if the view has no holes in it.
    pub fn single_run(&self) -> Option<u64> {
        let offset = self.tiling.tile.contiguous_offset(self.tiles)?;
        Some(self.absolute(offset + self.start as isize))
    }

    /// The offset and length of each run of `indices`.
    pub fn runs(&self, indices: Range<usize>) -> impl Iterator<Item = (u64, usize)> {
        let (mut runs, mut left) =
            (self.tiling.tile.runs(self.tiles, self.start + indices.start), indices.len());
        std::iter::from_fn(move || {
            let (offset, len) = (left > 0).then(|| runs.next())??;
            let len = len.min(left);
            left -= len;
            Some((self.absolute(offset), len))
        })
    }

    /// The same runs, with those that repeat at one stride taken together.
    pub fn progressions(&self, indices: Range<usize>) -> impl Iterator<Item = Progression> {
        let all =
            self.tiling.tile.progressions(self.start + indices.start..self.start + indices.end);
        all.map(|runs| Progression { offset: self.absolute(runs.offset) as isize, ..runs })
    }

    /// Packs the bytes from `index` on, out of a copy of the file from `offset` on.
    ///
    /// # Safety
    /// `window` holds those bytes, and `out` leads to `len` writable ones.
    pub unsafe fn pack(
        &self,
        index: usize,
        (offset, window): (u64, &[u8]),
        out: *mut u8,
        len: usize,
    ) {
        let base =
            window.as_ptr().wrapping_add(self.tiling.displacement.wrapping_sub(offset) as usize);
        // SAFETY: the caller's promise.
        unsafe {
            let out = std::slice::from_raw_parts_mut(out.cast(), len);
            self.tiling.tile.pack_raw(base, self.tiles, self.start + index, out);
        }
    }
}
