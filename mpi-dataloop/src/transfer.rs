//! Walks a layout over a range of packed bytes, handing whole loops to the kernels.
//!
//! Every function has one contract: the range lies within what the layout describes, its source
//! is readable and its destination is writable. No loop's count is consulted at the top, since
//! the range alone says where to stop.

use crate::Datatype;
use crate::kernel::{self, Gathered, LINE, Places, Strided, direct};
use crate::layout::{Body, Layout, Loop, Run, Table};
use crate::normalise::RECORD_RUNS;
use crate::transpose::{is_tiled, transpose};

/// Records moved field by field at a time: few enough to stay in the first-level cache.
const RECORDS: usize = 64;

/// Rows of an untiled transpose that are moved column by column at a time, for the same reason.
const ROWS: usize = 128;

/// Packed bytes `skip..skip + len` of something, which lie at `packed`.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub skip: usize,
    pub len: usize,
    pub packed: *mut u8,
}

impl Window {
    /// Removes what belongs to a part that spans packed bytes `start..end` and holds the first
    /// byte, and returns it relative to that part.
    #[inline(always)]
    fn take(&mut self, start: usize, end: usize) -> Self {
        let part = Self { skip: self.skip - start, len: self.len.min(end - self.skip), ..*self };
        self.skip += part.len;
        self.len -= part.len;
        self.packed = self.packed.wrapping_add(part.len);
        part
    }
}

/// A layout without its offset and some of its outer loops.
#[derive(Clone, Copy)]
struct Item<'a> {
    size: usize,
    loops: &'a [Loop],
    body: &'a Body,
}

impl<'a> Item<'a> {
    #[inline(always)]
    fn of(layout: &'a Layout) -> Self {
        Self { size: layout.size(), loops: &layout.loops, body: &layout.body }
    }

    /// The stride of the outer loop, and what it repeats.
    #[inline(always)]
    fn peel(self) -> Option<(isize, Self)> {
        let (outer, loops) = self.loops.split_last()?;
        Some((outer.stride, Self { size: outer.item, loops, ..self }))
    }

    /// The loop down one column, if items `stride` apart are columns that share cache lines.
    #[inline(always)]
    fn column(self, stride: isize) -> Option<Loop> {
        let (&[rows], None) = (self.loops, self.body.table()) else { return None };
        let (across, down) = (stride.unsigned_abs(), rows.stride.unsigned_abs());
        (across.max(self.body.size) < LINE && across < down).then_some(rows)
    }
}

/// Moves a window of consecutive items of `datatype` at `base`.
#[inline]
pub(crate) unsafe fn transfer<const PACK: bool>(
    datatype: &Datatype,
    base: *mut u8,
    window: Window,
) {
    let layout = datatype.layout();
    let (base, item) = (base.wrapping_offset(layout.offset), Item::of(layout));
    let extent = datatype.extent();
    // SAFETY: the contract is the same; items that continue the outer loop are one longer loop.
    unsafe {
        if window.skip + window.len <= item.size || layout.is_continued_at(extent) {
            one::<PACK>(base, item, window);
        } else {
            many::<PACK, _>(Strided(base, extent), item, window);
        }
    }
}

/// Moves a window of one item.
unsafe fn one<const PACK: bool>(base: *mut u8, item: Item<'_>, mut window: Window) {
    // SAFETY: the contract is the same, and each part gets its own share of the window.
    unsafe {
        if let Some((stride, inner)) = item.peel() {
            return many::<PACK, _>(Strided(base, stride), inner, window);
        }
        match item.body.table() {
            None => {
                kernel::bytes::<PACK>(base.wrapping_add(window.skip), window.packed, window.len)
            }
            Some(Table::Gather { offsets, item }) => {
                many::<PACK, _>(Gathered(base, offsets), Item::of(item), window);
            }
            Some(Table::Runs(runs)) => some_runs::<PACK>(base, runs, window),
            Some(Table::Sequence(parts)) => {
                for (part, end) in &parts[parts.partition_point(|part| part.1 <= window.skip)..] {
                    let (base, item) = (base.wrapping_offset(part.offset), Item::of(part));
                    one::<PACK>(base, item, window.take(end - item.size, *end));
                    if window.len == 0 {
                        break;
                    }
                }
            }
        }
    }
}

/// Moves a window of a table of runs.
unsafe fn some_runs<const PACK: bool>(base: *mut u8, runs: &[Run], window: Window) {
    let end = window.skip + window.len;
    let runs = &runs[runs.partition_point(|run| run.start + run.len <= window.skip)..];
    let runs = &runs[..runs.partition_point(|run| run.start < end)];
    let clip = |run: &Run| {
        let start = run.start.max(window.skip);
        let offset = run.offset + (start - run.start) as isize;
        [Run { offset, start, len: end.min(run.start + run.len) - start }]
    };
    // SAFETY: only the first run and the last can reach outside the window, and they are clipped.
    let move_runs = |runs: &[Run]| unsafe {
        kernel::runs::<PACK>(base, runs, window.packed.wrapping_sub(window.skip));
    };
    if let Some((first, rest)) = runs.split_first() {
        move_runs(&clip(first));
        if let Some((last, middle)) = rest.split_last() {
            move_runs(middle);
            move_runs(&clip(last));
        }
    }
}

/// Moves a window of items: the end of one, some whole ones, and the start of another.
unsafe fn many<const PACK: bool, P: Places>(places: P, item: Item<'_>, mut window: Window) {
    let mut index = 0;
    // SAFETY: the contract is the same, and only items with bytes in the window are visited.
    unsafe {
        if window.skip > 0 {
            index = window.skip / item.size;
            let start = index * item.size;
            if window.skip > start {
                one::<PACK>(places.at(index), item, window.take(start, start + item.size));
                index += 1;
            }
        }
        let (count, rest) = (window.len / item.size, window.len % item.size);
        if count > 0 {
            whole::<PACK, _>(places.from(index, 0), count, item, window.packed);
        }
        if rest > 0 {
            let window =
                Window { skip: 0, len: rest, packed: window.packed.add(window.len - rest) };
            one::<PACK>(places.at(index + count), item, window);
        }
    }
}

/// Moves `count` whole items.
#[inline]
unsafe fn whole<const PACK: bool, P: Places>(
    places: P,
    count: usize,
    item: Item<'_>,
    packed: *mut u8,
) {
    // SAFETY: the contract is the same, and the items follow each other when packed.
    unsafe {
        if item.loops.is_empty() && item.body.table().is_none() {
            kernel::blocks::<PACK, _>(places, count, item.size, packed, item.size);
        } else if count == 1 || !interchanged::<PACK, _>(places, count, item, packed) {
            for i in 0..count {
                let window = Window { skip: 0, len: item.size, packed: packed.add(i * item.size) };
                one::<PACK>(places.at(i), item, window);
            }
        }
    }
}

/// Moves whole items in another order than one by one, if one is faster.
#[inline(never)]
unsafe fn interchanged<const PACK: bool, P: Places>(
    places: P,
    count: usize,
    item: Item<'_>,
    packed: *mut u8,
) -> bool {
    let len = item.body.size;
    let field = |i: usize, offset: isize, len: usize| Run { offset, start: i * len, len };
    // SAFETY: the contract is the same, and each arm moves exactly the bytes of the items.
    unsafe {
        let column = places.stride().and_then(|stride| item.column(stride));
        if let Some(rows) = column
            && places.stride() == Some(len as isize)
            && is_tiled(len)
        {
            let memory = (Strided(places.at(0), rows.stride), rows.count);
            let (from, to) =
                direct::<PACK, _>(memory, (Strided(packed, item.size as isize), count));
            transpose(from.0, to.0, len, (from.1, to.1));
            return true;
        }
        match (item.loops, item.body.table()) {
            (&[inner], None) if inner.count <= RECORD_RUNS.min(count) => {
                let fields = (0..inner.count).map(|i| field(i, i as isize * inner.stride, len));
                records::<PACK>(places, count, fields, item.size, packed);
            }
            (&[rows], None) if column.is_some() => {
                for row in (0..rows.count).step_by(ROWS) {
                    for i in 0..count {
                        let column = Strided(places.at(i), rows.stride).from(row, 0);
                        let packed = packed.add(i * item.size + row * len);
                        kernel::blocks::<PACK, _>(
                            column,
                            ROWS.min(rows.count - row),
                            len,
                            packed,
                            len,
                        );
                    }
                }
            }
            ([], Some(Table::Runs(runs))) if runs.len() <= RECORD_RUNS => {
                records::<PACK>(places, count, runs.iter().copied(), item.size, packed);
            }
            ([], Some(Table::Gather { offsets, item: block }))
                if block.is_block() && offsets.len() <= RECORD_RUNS.min(count) =>
            {
                let fields = offsets.iter().enumerate();
                let fields = fields.map(|(i, &offset)| field(i, offset as isize, block.size()));
                records::<PACK>(places, count, fields, item.size, packed);
            }
            _ => return false,
        }
    }
    true
}

/// Moves records of `size` bytes one field at a time, so that each loop has one block length.
unsafe fn records<const PACK: bool>(
    places: impl Places,
    count: usize,
    fields: impl Iterator<Item = Run> + Clone,
    size: usize,
    packed: *mut u8,
) {
    for first in (0..count).step_by(RECORDS) {
        let batch = RECORDS.min(count - first);
        for field in fields.clone() {
            // SAFETY: the contract is the same, and the field is part of each record.
            unsafe {
                let (places, packed) =
                    (places.from(first, field.offset), packed.add(first * size + field.start));
                kernel::blocks::<PACK, _>(places, batch, field.len, packed, size);
            }
        }
    }
}

impl Datatype {
    /// How many packed bytes to move at a time, where that matters.
    ///
    /// A type that reads a matrix by columns wants enough of them to use whole cache lines. It is
    /// fastest in multiples of this size, and the more so the larger the multiple. Others give
    /// `None`, and are as fast in any chunks of a few kilobytes.
    pub fn preferred_chunk(&self) -> Option<usize> {
        let (mut stride, mut item) = (self.extent(), Item::of(self.layout()));
        while item.loops.len() > 1 {
            (stride, item) = item.peel()?;
        }
        let columns = LINE / stride.unsigned_abs().max(1);
        item.column(stride).and_then(|_| item.size.checked_mul(columns.max(8)))
    }
}
