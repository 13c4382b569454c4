//! The addresses that a rank has opened to the others.

use std::collections::BTreeSet;
use std::ops::Range;

use mpi_adi::Buffer;

/// The addresses from the lowest byte of `memory` to just past the highest, unless they wrap.
#[inline(always)]
pub(crate) fn footprint(memory: Buffer<'_>) -> Option<Range<usize>> {
    if let Some(start) = memory.contiguous() {
        return Some(start.addr()..start.addr().checked_add(memory.len())?);
    }
    let (base, count, datatype) = memory.typed();
    let offsets = datatype.footprint(count).ok()?;
    let start = base.addr().wrapping_add_signed(offsets.start);
    Some(start..start.checked_add(offsets.end.abs_diff(offsets.start))?)
}

/// Each region's start and end.
#[derive(Default)]
pub(crate) struct Regions(BTreeSet<(usize, usize)>);

impl Regions {
    /// Adds a region unless it overlaps another, which is then returned.
    pub fn add(&mut self, new: &Range<usize>) -> Result<(), Range<usize>> {
        match self.last_below(new.end) {
            Some(old) if !new.is_empty() && old.end > new.start => Err(old),
            _ => {
                self.0.insert((new.start, new.end));
                Ok(())
            }
        }
    }

    pub fn remove(&mut self, start: usize) -> Option<Range<usize>> {
        let found = *self.0.range((start, 0)..=(start, usize::MAX)).next_back()?;
        self.0.take(&found).map(|(start, end)| start..end)
    }

    /// The last region that has bytes and starts below `address`.
    fn last_below(&self, address: usize) -> Option<Range<usize>> {
        self.0
            .range(..(address, 0))
            .map(|&(start, end)| start..end)
            .rfind(|region| !region.is_empty())
    }

    fn cover(&self, mut bytes: Range<usize>) -> bool {
        while !bytes.is_empty() {
            match self.last_below(bytes.end) {
                Some(region) if region.end >= bytes.end => bytes.end = region.start,
                _ => return false,
            }
        }
        true
    }

    /// Whether every byte of `memory` is in a region. Its gaps need not be.
    pub fn hold(&self, memory: Buffer<'_>) -> bool {
        footprint(memory).is_some_and(|whole| {
            let (base, count, datatype) = memory.typed();
            let run = |(offset, len)| {
                let start = base.addr().wrapping_add_signed(offset);
                start..start + len
            };
            self.cover(whole) || datatype.runs(count, 0).all(|each| self.cover(run(each)))
        })
    }
}
