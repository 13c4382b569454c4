//! Collectives that copy data through an area.

use std::ops::Range;

use mpi_adi::Buffer;

use super::area::Area;
use super::board::{Board, Step};
use crate::memory::Run;
use crate::{Blocks, Team};

impl Area {
    /// Every member if `wanted`, else none.
    #[inline(always)]
    pub(super) fn all_if(&self, wanted: bool) -> Range<usize> {
        0..if wanted { self.size } else { 0 }
    }

    /// The members but this one, starting after it so that they do not all read the same first.
    #[inline(always)]
    pub(super) fn others(&self) -> impl Iterator<Item = usize> {
        let (me, size) = (self.me, self.size);
        (me + 1..me + size).map(move |member| if member < size { member } else { member - size })
    }
}

/// Which of `writer`'s blocks is for `reader`, since it posts none for itself.
#[inline(always)]
pub(super) fn block_for(reader: usize, writer: usize) -> usize {
    reader - usize::from(reader > writer)
}

/// Copies some bytes of a rank's own block, while they are still in its cache.
#[inline(always)]
pub(super) fn keep(bytes: Range<usize>, from: Buffer<'_>, into: Buffer<'_>) {
    match (Run::of(from), Run::of(into)) {
        (Some(from), _) => from.part(bytes.clone()).drain(into, bytes.start),
        (_, Some(into)) => into.part(bytes.clone()).fill(from, bytes.start),
        _ if bytes.start == 0 => crate::memory::copy(from, into),
        _ => {}
    }
}

impl<T: Team> Board<'_, T> {
    #[inline(always)]
    pub fn barrier(&self) -> impl Future<Output = Option<()>> {
        self.stream(self.area.cut(0, 1, 1), 0..self.area.size, |_| {}, |_| {})
    }

    #[inline(always)]
    pub fn bcast(&self, data: Buffer<'_>, root: usize) -> impl Future<Output = Option<()>> {
        let gives = self.area.me == root;
        let write = move |step: &Step<'_>| {
            if gives {
                step.put(data);
            }
        };
        let sources = root..root + usize::from(!gives);
        self.stream(self.area.cut(data.len(), 1, 1), sources, write, move |step| {
            step.take(root, 0, data)
        })
    }

    /// Gives `mine` to the root, or to all if there is none, and copies it to `own`.
    #[inline(always)]
    pub fn gather<'b>(
        &self,
        mine: Buffer<'b>,
        own: Option<Buffer<'b>>,
        block: impl Fn(usize) -> Buffer<'b>,
        longest: usize,
        root: Option<usize>,
    ) -> impl Future<Output = Option<()>> {
        let area = self.area;
        let write = move |step: &Step<'_>| {
            if root != Some(area.me) {
                step.put(mine);
            }
            if let Some(own) = own {
                keep(step.bytes(mine.len()), mine, own);
            }
        };
        let read = move |step: &Step<'_>| {
            area.others().for_each(|member| step.take(member, 0, block(member)));
        };
        let sources = area.all_if(root.is_none_or(|root| root == area.me));
        self.stream(area.cut(longest, 1, 1), sources, write, read)
    }

    /// Gives each member but the root its block.
    pub fn scatter(
        &self,
        blocks: &Blocks,
        into: Buffer<'_>,
        root: usize,
    ) -> impl Future<Output = Option<()>> {
        let (area, gives) = (self.area, self.area.me == root);
        let write = move |step: &Step<'_>| {
            for member in area.others().filter(|_| gives) {
                step.put_for(member, blocks.get(member));
            }
        };
        let read = move |step: &Step<'_>| step.take(root, block_for(area.me, root), into);
        let cut = area.cut(if gives { blocks.first() } else { into }.len(), area.size - 1, 1);
        self.stream(cut, root..root + usize::from(!gives), write, read)
    }

    /// A member's own block is copied only if `send` is `apart` from `receive`.
    #[inline(always)]
    pub fn alltoall(
        &self,
        send: &Blocks,
        receive: &Blocks,
        apart: bool,
    ) -> impl Future<Output = Option<()>> {
        let (area, me) = (self.area, self.area.me);
        let write = move |step: &Step<'_>| {
            area.others().for_each(|member| step.put_for(member, send.get(member)));
        };
        let read = move |step: &Step<'_>| {
            area.others()
                .for_each(|member| step.take(member, block_for(me, member), receive.get(member)));
            if apart {
                keep(step.bytes(send.get(me).len()), send.get(me), receive.get(me));
            }
        };
        self.stream(area.cut(receive.first().len(), area.size - 1, 1), 0..area.size, write, read)
    }
}
