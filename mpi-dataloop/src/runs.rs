//! Lists the runs of adjacent bytes of a datatype, from any packed byte on.

use crate::Datatype;
use crate::layout::{Layout, Run, Table};

/// The offsets and lengths of maximal runs of adjacent bytes, in packing order.
#[derive(Clone, Debug)]
pub struct Runs<'a> {
    datatype: &'a Datatype,
    /// The packed position after `ahead`.
    position: usize,
    end: usize,
    /// A piece that was read and found not to continue the run before it.
    ahead: Option<(isize, usize)>,
    /// The pieces from `position` on that can be had without seeking again.
    stretch: Stretch<'a>,
}

#[derive(Clone, Debug)]
enum Stretch<'a> {
    Strided { at: isize, stride: isize, left: usize, len: usize },
    Gathered { base: isize, offsets: &'a [i32], len: usize },
    Listed { base: isize, runs: &'a [Run] },
}

impl Stretch<'_> {
    const NONE: Self = Self::Listed { base: 0, runs: &[] };

    #[inline]
    fn next(&mut self) -> Option<(isize, usize)> {
        match self {
            Self::Strided { at, stride, left, len } => {
                *left = left.checked_sub(1)?;
                Some((std::mem::replace(at, at.wrapping_add(*stride)), *len))
            }
            Self::Gathered { base, offsets, len } => {
                Some((base.wrapping_add(*offsets.split_off_first()? as isize), *len))
            }
            Self::Listed { base, runs } => {
                runs.split_off_first().map(|run| (base.wrapping_add(run.offset), run.len))
            }
        }
    }
}

/// The stretch whose first piece holds packed byte `skip`, and that byte's place in the piece.
fn seek(mut layout: &Layout, mut base: isize, mut skip: usize) -> (Stretch<'_>, usize) {
    loop {
        base = base.wrapping_add(layout.offset);
        let (mut left, mut stride) = (1, 0);
        for level in layout.loops.iter().rev() {
            let index = skip / level.item;
            skip %= level.item;
            base = base.wrapping_add(level.stride.wrapping_mul(index as isize));
            (left, stride) = (level.count - index, level.stride);
        }
        match layout.body.table() {
            None => {
                return (Stretch::Strided { at: base, stride, left, len: layout.body.size }, skip);
            }
            Some(Table::Runs(runs)) => {
                let runs = &runs[runs.partition_point(|run| run.start + run.len <= skip)..];
                return (Stretch::Listed { base, runs }, skip - runs[0].start);
            }
            Some(Table::Gather { offsets, item }) => {
                let len = item.size();
                let offsets = &offsets[skip / len..];
                skip %= len;
                if item.is_block() {
                    return (Stretch::Gathered { base, offsets, len }, skip);
                }
                (layout, base) = (item, base.wrapping_add(offsets[0] as isize));
            }
            Some(Table::Sequence(parts)) => {
                let (part, end) = &parts[parts.partition_point(|part| part.1 <= skip)];
                (layout, skip) = (part, skip - (end - part.size()));
            }
        }
    }
}

impl Runs<'_> {
    #[inline]
    fn piece(&mut self) -> Option<(isize, usize)> {
        if self.position >= self.end {
            return None;
        }
        let piece = self.stretch.next().unwrap_or_else(|| self.seek());
        self.position += piece.1;
        Some(piece)
    }

    fn seek(&mut self) -> (isize, usize) {
        let (size, extent) = (self.datatype.size(), self.datatype.extent());
        let (item, mut skip) = (self.position / size, self.position % size);
        let base = extent.wrapping_mul(item as isize);
        let layout = self.datatype.layout();
        if layout.is_block() {
            let (at, left) = (base.wrapping_add(layout.offset), self.end / size - item);
            self.stretch = if extent == size as isize {
                Stretch::Strided { at, stride: 0, left: 1, len: left * size }
            } else {
                Stretch::Strided { at, stride: extent, left, len: size }
            };
        } else {
            (self.stretch, skip) = seek(layout, base, skip);
        }
        let (offset, len) = self.stretch.next().expect("the stretch holds the byte sought");
        (offset.wrapping_add(skip as isize), len - skip)
    }
}

impl Iterator for Runs<'_> {
    type Item = (isize, usize);

    #[inline]
    fn next(&mut self) -> Option<(isize, usize)> {
        let (offset, mut len) = self.ahead.take().or_else(|| self.piece())?;
        while let Some(piece) = self.piece() {
            if piece.0 != offset.wrapping_add(len as isize) {
                self.ahead = Some(piece);
                break;
            }
            len += piece.1;
        }
        Some((offset, len))
    }
}

impl Datatype {
    /// The offset and length of each maximal run of `count` items, from packed byte `skip` on.
    ///
    /// Items that would end past packed byte `usize::MAX` are left out.
    pub fn runs(&self, count: usize, skip: usize) -> Runs<'_> {
        let size = self.size();
        let end = size.checked_mul(count).unwrap_or_else(|| usize::MAX / size * size);
        Runs { datatype: self, position: skip, end, ahead: None, stretch: Stretch::NONE }
    }
}
