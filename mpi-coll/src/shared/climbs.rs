//! Reductions on a crowded host, where the total work counts and not how it is shared.
//!
//! Of two siblings in the tree, the one that comes second combines them and climbs on. Members that
//! take turns on a processor so add into the same cached lines, and half of them copy nothing.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::area::Area;
use super::board::Board;
use crate::memory::Run;
use crate::reduction::Reduction;
use crate::{Operator, Team, tree};

/// One round of one member.
struct Climb<'a> {
    area: &'a Area,
    operator: &'a Operator,
    round: usize,
    input: Run,
}

impl Climb<'_> {
    /// Where the reduction of a subtree is left.
    fn rack(&self, members: &Range<usize>) -> Run {
        self.area.rack(members.start, self.round).part(0..self.input.len)
    }

    fn leave(&self, members: &Range<usize>, result: Run) {
        result.copy_unless_in_place(self.rack(members));
    }

    /// The reduction of a subtree that has this member, unless another will complete it.
    fn reduce(&self, members: Range<usize>) -> Option<Run> {
        if members.len() == 1 {
            return Some(self.input);
        }
        let [left, right] = tree::halves(members.clone());
        let is_left = left.contains(&self.area.me);
        let (ours, theirs) = if is_left { (&left, &right) } else { (&right, &left) };
        let mine = self.reduce(ours.clone())?;
        let (fork, mark) = (self.area.fork(right.start), self.round as u64 + 1);
        if fork.load(Acquire) != mark {
            self.leave(ours, mine);
            // Releases our result to a later sibling, or acquires that of one that has just come.
            if fork.swap(mark, AcqRel) != mark {
                return None;
            }
        }
        let (first, second) =
            if is_left { (mine, self.rack(theirs)) } else { (self.rack(theirs), mine) };
        self.operator.combine(first, second, self.rack(&members));
        Some(self.rack(&members))
    }
}

impl<T: Team> Board<'_, T> {
    /// Each member that has `wanted` the result combines the two halves of the tree itself.
    pub(super) async fn by_climbing(&self, job: Reduction<'_>, wanted: bool) -> Option<()> {
        self.enter()?;
        let (area, Reduction { operator, input, output }) = (self.area, job);
        let piece = area.cut(input.len, 1, operator.unit()).piece;
        let [left, right] = tree::halves(0..area.size);
        let ours = if left.contains(&area.me) { &left } else { &right };
        for start in (0..input.len).step_by(piece) {
            let (bytes, round) = (start..input.len.min(start + piece), area.next_rounds(1));
            let climb = Climb { area, operator, round, input: input.part(bytes.clone()) };
            if let Some(result) = climb.reduce(ours.clone()) {
                climb.leave(ours, result);
            }
            self.make_room().await?;
            self.post();
            // Also frees the forks, and the racks of the round before.
            self.all_posted(0).await?;
            if wanted {
                operator.combine(climb.rack(&left), climb.rack(&right), output.part(bytes));
            }
        }
        Some(())
    }
}
