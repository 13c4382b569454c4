//! The commonest collectives, when their data is one short run of bytes.
//!
//! They take the one step that the general algorithms would, so members need not agree on which
//! they use. Posting is apart from the rest, so that a caller can do it before anything else.

use std::time::Instant;

use super::area::{Area, NARROW};
use super::board::{Board, ONE_STEP};
use super::moves::block_for;
use crate::memory::{Run, copy};
use crate::reduction::Fold;
use crate::{Collective, Kind, Team, tree};

/// The bytes that a wait counts as, towards the next measurement of distance.
const SURVEY_WEIGHT: usize = 512;

/// A step that this member has posted and has yet to read.
#[derive(Clone, Copy)]
pub struct Brief {
    /// What it contributes: one block, or one for each member.
    mine: Run,
    /// Its first block of results.
    into: Run,
    /// The bytes that a member posts.
    posted: usize,
    sources: (usize, usize),
}

impl Brief {
    /// Posts this member's part, if the collective is brief and the area has room.
    #[inline(always)]
    pub fn post<T: Team>(board: &Board<'_, T>, collective: &Collective) -> Option<Self> {
        let (area, root) = (board.area, collective.root_index());
        let (me, size) = (area.me, area.size);
        let (mut into, mut mine) = (collective.receive.run()?, collective.outgoing().run()?);
        let (mut sources, mut gives) = ((0, size), true);
        match collective.kind {
            Kind::Barrier | Kind::Allreduce => {}
            Kind::Bcast => {
                (mine, gives, sources) = (into, me == root, (root, root + usize::from(me != root)))
            }
            Kind::Reduce if me == root => gives = false,
            Kind::Reduce => (into.len, sources) = (mine.len, (0, 0)),
            _ if collective.in_place || !collective.receive.is_dense() => return None,
            Kind::Allgather => {}
            Kind::Alltoall if collective.send.is_dense() => {}
            _ => return None,
        }
        if mine.len != into.len
            || mine.len * size > ONE_STEP
            || board.enter().is_none()
            || board.blocker().is_some()
        {
            return None;
        }
        let (len, next) = (mine.len, board.last().wrapping_add(1));
        let posted = if collective.kind == Kind::Alltoall { len * (size - 1) } else { len };
        let room = area.payload(me, next, posted);
        if collective.kind == Kind::Alltoall {
            area.others().for_each(|to| mine.after(to).copy_to(room.block(block_for(to, me), len)));
        } else if gives {
            mine.copy_to(room);
        }
        board.post(posted);
        Some(Self { mine, into, posted, sources })
    }

    /// Whether the posts that it needs have arrived.
    #[inline(always)]
    pub fn is_ready<T: Team>(&self, board: &Board<'_, T>) -> bool {
        board.are_here(self.sources.0..self.sources.1)
    }

    /// Looks a few more times, if it shares its cache line with a distant partner. Each look takes
    /// the line away, so they are spaced out to let the partner read and post again in one visit.
    pub fn arrives_soon<T: Team>(&self, board: &Board<'_, T>) -> bool {
        let area = board.area;
        if area.size != 2 || area.crowded || self.posted > NARROW {
            return false;
        }
        area.seats.count(board.last(), SURVEY_WEIGHT);
        area.seats.far_trip().is_some_and(|trip| {
            (0..8).any(|_| {
                let due = Instant::now() + trip / 2;
                while Instant::now() < due {}
                self.is_ready(board)
            })
        })
    }

    /// Waits for those posts.
    #[inline(always)]
    pub fn ready<T: Team>(&self, board: &Board<'_, T>) -> impl Future<Output = Option<()>> {
        board.posted(self.sources.0..self.sources.1, board.last(), self.posted)
    }

    /// Reads the posts, which must have arrived.
    #[inline(always)]
    pub fn finish(&self, area: &Area, collective: &Collective) {
        let (Self { mine, into, posted, sources }, me) = (*self, area.me);
        let theirs = move |member| area.payload(member, area.last.get().step(), posted);
        match (collective.kind, &collective.operator) {
            _ if posted == 0 || sources.0 == sources.1 => {}
            (Kind::Bcast, _) => theirs(sources.0).copy_to(into),
            (Kind::Allgather, _) => {
                area.others().for_each(|from| theirs(from).copy_to(into.after(from)));
                copy(mine, into.after(me));
            }
            (Kind::Alltoall, _) => {
                for from in area.others() {
                    theirs(from).block(block_for(me, from), into.len).copy_to(into.after(from));
                }
                copy(mine.after(me), into.after(me));
            }
            (_, Some(operator)) => {
                let operand = move |member| if member == me { mine } else { theirs(member) };
                Fold { operator, split: tree::split, operand }.run(area.size, into);
            }
            (_, None) => {}
        }
    }
}
