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

    /// The span of `count > 0` copies, the first at `offset` and each `stride` further.
    #[inline]
    pub fn repeat(self, offset: isize, count: usize, stride: isize) -> Option<Self> {
        let last = isize::try_from(count - 1).ok()?.checked_mul(stride)?.checked_add(offset)?;
        self.spread(Self::at(offset).union(Self::at(last)))
    }

    /// The span of copies displaced by everything in `by`.
    #[inline]
    fn spread(self, by: Self) -> Option<Self> {
        if self.is_empty() {
            return Some(self);
        }
        Some(Self { low: self.low.checked_add(by.low)?, high: self.high.checked_add(by.high)? })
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
    lb_markers: Span,
    ub_markers: Span,
    alignment: u8,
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
        lb_markers: Span::NONE,
        ub_markers: Span::NONE,
        alignment: 1,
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
            alignment: named.alignment() as u8,
            element: Some(named),
            ..Self::EMPTY
        }
    }

    /// `count` copies, the first at `offset` and each `stride` after the one before.
    #[inline]
    pub fn repeat(&self, offset: isize, count: usize, stride: isize) -> Option<Self> {
        let Some(steps) = count.checked_sub(1) else { return Some(Self::EMPTY) };
        let by = Span::at(0).repeat(offset, count, stride)?;
        let mut all = Self {
            size: self.size.checked_mul(count).filter(|&size| size <= isize::MAX as usize)?,
            data: self.data.spread(by)?,
            lb_markers: self.lb_markers.spread(by)?,
            ub_markers: self.ub_markers.spread(by)?,
            ..*self
        };
        if self.size > 0 {
            // None of these overflows: each is bounded by the size or by the span of the data.
            all.elements *= count;
            all.runs = self.runs * count - if self.joins(stride) { steps } else { 0 };
            all.first += offset;
            all.end += if stride < 0 { by.low } else { by.high };
        }
        Some(all)
    }

    /// Whether the last run goes on into the first run of a copy `stride` further.
    fn joins(&self, stride: isize) -> bool {
        self.first.checked_add(stride) == Some(self.end)
    }

    /// This type map followed by `next`.
    #[inline]
    pub fn then(&self, next: &Self) -> Option<Self> {
        let mut all = if self.size == 0 { *next } else { *self };
        if self.size > 0 && next.size > 0 {
            all.size = (self.size as isize).checked_add(next.size as isize)? as usize;
            all.elements += next.elements;
            all.runs += next.runs - usize::from(self.end == next.first);
            all.end = next.end;
            all.data = self.data.union(next.data);
            all.alignment = self.alignment.max(next.alignment);
            all.element = self.element.filter(|_| self.element == next.element);
        }
        all.lb_markers = self.lb_markers.union(next.lb_markers);
        all.ub_markers = self.ub_markers.union(next.ub_markers);
        Some(all)
    }

    /// The same data between new markers.
    pub fn resized(&self, lb: isize, extent: isize) -> Option<Self> {
        let ub_markers = Span::at(lb.checked_add(extent)?);
        Some(Self { lb_markers: Span::at(lb), ub_markers, ..*self })
    }

    /// The lower bound and the extent: markers decide, or else the entries and the alignment.
    #[inline]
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
            let slack = isize::from(self.alignment) - 1;
            let extent = (entries.high - lb).checked_add(slack)? & !slack;
            lb.checked_add(extent).and(Some(extent))
        };
        Ok((lb, extent().ok_or(Error::Overflow)?))
    }
}
