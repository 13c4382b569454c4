//! What is known of a type map without listing it.

use crate::{Class, Error, Predefined};

/// The least and the greatest of some displacements; `low > high` when there are none.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub low: isize,
    pub high: isize,
}

impl Span {
    const NONE: Self = Self { low: isize::MAX, high: isize::MIN };

    const fn at(displacement: isize) -> Self {
        Self { low: displacement, high: displacement }
    }

    pub const fn is_empty(self) -> bool {
        self.low > self.high
    }

    fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The span of copies displaced by everything in `by`.
    #[inline(always)]
    fn spread(self, by: Self) -> Option<Self> {
        if self.is_empty() {
            return Some(self);
        }
        Some(Self { low: self.low.checked_add(by.low)?, high: self.high.checked_add(by.high)? })
    }
}

/// Where nested loops put the copies of a type, and what all of them add up to.
pub(crate) struct Grid {
    span: Span,
    /// The displacement of the last copy.
    last: isize,
    /// From the start of one copy's first run to the end of its last.
    reach: isize,
    size: usize,
    elements: usize,
    runs: usize,
    ascending: bool,
}

impl Grid {
    /// One copy, at 0.
    #[inline(always)]
    pub fn of(item: &Summary) -> Self {
        let Summary { size, elements, runs, ascending, .. } = *item;
        Self {
            span: Span::at(0),
            last: 0,
            reach: item.end - item.first,
            size,
            elements,
            runs,
            ascending,
        }
    }

    /// Repeats everything so far `count > 0` times, `stride` apart; `None` on overflow.
    #[inline(always)]
    pub fn repeat(&mut self, count: usize, stride: isize) -> Option<()> {
        let last = isize::try_from(count).ok().and_then(|count| {
            self.size = (self.size as isize).checked_mul(count)? as usize;
            (count - 1).checked_mul(stride)
        })?;
        self.span = self.span.spread(Span { low: last.min(0), high: last.max(0) })?;
        let end = self.reach.wrapping_add(self.last);
        let joined = self.runs > 0 && end == stride;
        self.ascending &= count == 1 || end <= stride;
        self.runs = self.runs * count - if joined { count - 1 } else { 0 };
        self.elements *= count;
        self.last += last;
        Some(())
    }
}

/// The figures of a type map that follow from those of its parts.
#[derive(Clone, Copy)]
pub(crate) struct Summary {
    pub size: usize,
    /// Basic elements; a pair has two.
    pub elements: usize,
    /// Maximal runs of adjacent bytes, in packing order.
    pub runs: usize,
    /// Where the first run starts.
    pub first: isize,
    /// Where the last run ends.
    end: isize,
    pub data: Span,
    /// Where the data ends, with the padding of the structures in it.
    padded_end: isize,
    lb_markers: Span,
    ub_markers: Span,
    alignment: u8,
    /// Every byte lies after the one that is packed before it.
    pub ascending: bool,
    pub element: Option<Predefined>,
}

impl Summary {
    pub const EMPTY: Self = Self {
        size: 0,
        elements: 0,
        runs: 0,
        first: 0,
        end: 0,
        data: Span::NONE,
        padded_end: isize::MIN,
        lb_markers: Span::NONE,
        ub_markers: Span::NONE,
        alignment: 1,
        ascending: true,
        element: None,
    };

    pub const fn of(named: Predefined) -> Self {
        let (elements, end) = match (named, named.class()) {
            (Predefined::Lb, _) => return Self { lb_markers: Span::at(0), ..Self::EMPTY },
            (Predefined::Ub, _) => return Self { ub_markers: Span::at(0), ..Self::EMPTY },
            (_, Class::Pair(value, index)) => {
                (2, value.size().next_multiple_of(index.alignment()) + index.size())
            }
            _ => (1, named.size()),
        };
        Self {
            size: named.size(),
            elements,
            runs: if end == named.size() { 1 } else { 2 },
            end: end as isize,
            data: Span { low: 0, high: end as isize },
            padded_end: named.extent() as isize,
            alignment: named.alignment() as u8,
            element: Some(named),
            ..Self::EMPTY
        }
    }

    /// Copies at each point of `grid`, which must have been made for this summary, moved by `offset`.
    #[inline(always)]
    pub fn on(&self, grid: &Grid, offset: isize) -> Option<Self> {
        let by = grid.span.spread(Span::at(offset))?;
        let mut all = Self {
            data: self.data.spread(by)?,
            lb_markers: self.lb_markers.spread(by)?,
            ub_markers: self.ub_markers.spread(by)?,
            ..*self
        };
        if self.size > 0 {
            all.padded_end = self.padded_end.checked_add(by.high)?;
            // None of these overflows: each is bounded by the size or by the span of the data.
            (all.size, all.elements, all.runs) = (grid.size, grid.elements, grid.runs);
            all.ascending = grid.ascending;
            all.first += offset;
            all.end += offset + grid.last;
        }
        Some(all)
    }

    /// `count > 0` copies, the first at `offset` and each `stride` after the one before.
    #[inline]
    pub fn repeat(&self, offset: isize, count: usize, stride: isize) -> Option<Self> {
        let mut grid = Grid::of(self);
        grid.repeat(count, stride)?;
        self.on(&grid, offset)
    }

    /// This type map followed by `next`.
    #[inline]
    pub fn then(&self, next: &Self) -> Option<Self> {
        let mut all = if self.size == 0 { *next } else { *self };
        if self.size > 0 && next.size > 0 {
            all.size = (self.size as isize).checked_add(next.size as isize)? as usize;
            all.elements += next.elements;
            all.runs += next.runs - usize::from(self.end == next.first);
            all.ascending &= next.ascending && self.end <= next.first;
            all.end = next.end;
            all.data = self.data.union(next.data);
            all.padded_end = self.padded_end.max(next.padded_end);
            all.alignment = self.alignment.max(next.alignment);
            all.element = self.element.filter(|_| self.element == next.element);
        }
        all.lb_markers = self.lb_markers.union(next.lb_markers);
        all.ub_markers = self.ub_markers.union(next.ub_markers);
        Some(all)
    }

    /// Replaces the markers.
    #[inline]
    pub fn resize(&mut self, lb: isize, extent: isize) -> Option<()> {
        (self.lb_markers, self.ub_markers) = (Span::at(lb), Span::at(lb.checked_add(extent)?));
        Some(())
    }

    /// Rounds the extent of a structure up to its strictest alignment, unless a marker sets it.
    pub fn pad(&mut self) -> Option<()> {
        if self.size > 0 && self.ub_markers.is_empty() {
            let ((lb, extent), slack) = (self.bounds().ok()?, isize::from(self.alignment) - 1);
            self.padded_end = lb.checked_add(extent.checked_add(slack)? & !slack)?;
        }
        Some(())
    }

    /// The lower bound and the extent: markers decide, or else the entries and their padding.
    #[inline(always)]
    pub fn bounds(&self) -> Result<(isize, isize), Error> {
        let entries = self.data.union(self.lb_markers).union(self.ub_markers);
        if entries.is_empty() {
            return Ok((0, 0));
        }
        let lb = if self.lb_markers.is_empty() { entries.low } else { self.lb_markers.low };
        let extent = || {
            // Every difference of two displacements fits once this one does.
            entries.high.checked_sub(entries.low)?;
            if !self.ub_markers.is_empty() {
                return Some(self.ub_markers.high - lb);
            }
            if self.size == 0 {
                // Only `MPI_LB` leaves a lower marker alone, and MPICH keeps the upper bound at 0.
                return lb.checked_neg();
            }
            entries.high.max(self.padded_end).checked_sub(lb)
        };
        Ok((lb, extent().ok_or(Error::Overflow)?))
    }
}
