//! Reductions that read their operands straight from an area.

use super::board::{Board, Step};
use super::moves::block_for;
use crate::blocks::Edges;
use crate::reduction::{Fold, Reduction};
use crate::{Kind, Team, tree};

/// The most that a member reads from all others before they share the work instead.
const LONG: usize = 16 << 10;
/// The same on a crowded host, where sharing costs each member another turn on a processor.
const LONG_CROWDED: usize = 64 << 10;

impl<T: Team> Board<'_, T> {
    /// Gives the result to the root, or to all if there is none.
    #[inline(always)]
    pub async fn reduce(&self, job: Reduction<'_>, root: Option<usize>) -> Option<()> {
        let area = self.area;
        if root.is_none() && area.is_traded(Kind::Allreduce, job.input.len) {
            return self.trade_operands(job).await;
        }
        let long = job.input.len * (area.size - 1) > if area.crowded { LONG_CROWDED } else { LONG };
        let wanted = root.is_none_or(|root| root == area.me);
        if area.climbs && job.input.len > area.brief_block {
            return self.by_climbing(job, wanted).await;
        }
        if long && (root.is_none() || area.size > 2) {
            return self.in_slices(job, wanted).await;
        }
        self.whole(job, root != Some(area.me), area.all_if(wanted).end, tree::split).await
    }

    /// Gives this member the reduction of the first `count` members' operands.
    pub fn scan(&self, job: Reduction<'_>, count: usize) -> impl Future<Output = Option<()>> {
        self.whole(job, self.area.me + 1 < self.area.size, count, tree::split_prefix)
    }

    /// Posts this member's whole operand if it is `needed`, and reduces the first `count`.
    #[inline(always)]
    fn whole(
        &self,
        Reduction { operator, input, output }: Reduction<'_>,
        needed: bool,
        count: usize,
        split: fn(usize) -> usize,
    ) -> impl Future<Output = Option<()>> {
        let (area, len) = (self.area, input.len);
        let write = move |step: &Step<'_>| {
            if needed {
                step.put(input.into());
            }
        };
        let read = move |step: &Step<'_>| {
            let operand = |member| match member == area.me {
                true => input.part(step.bytes(len)),
                false => step.piece(member, 0, len),
            };
            Fold { operator, split, operand }.run(count, output.part(step.bytes(len)));
        };
        self.stream(area.cut(len, 1, operator.unit()), 0..count, write, read)
    }

    /// Gives each member the reduction of its piece of the input.
    pub fn reduce_scatter(
        &self,
        Reduction { operator, input, output }: Reduction<'_>,
        edges: &Edges,
    ) -> impl Future<Output = Option<()>> {
        let (area, me, len) = (self.area, self.area.me, output.len);
        let block = move |member| input.part(edges.piece(member));
        let write = move |step: &Step<'_>| {
            area.others().for_each(|member| step.put_for(member, block(member).into()));
        };
        let read = move |step: &Step<'_>| {
            let operand = |member| match member == me {
                true => block(me).part(step.bytes(len)),
                false => step.piece(member, block_for(me, member), len),
            };
            Fold { operator, split: tree::split, operand }
                .run(area.size, output.part(step.bytes(len)));
        };
        let longest = (0..area.size).map(|member| block(member).len).max().unwrap_or(0);
        self.stream(area.cut(longest, area.size - 1, operator.unit()), 0..area.size, write, read)
    }

    /// Each member reduces one slice of every round. Its rack has that round's operands for the
    /// others' slices. The result takes the place of one of them, so its lines move only twice.
    async fn in_slices(&self, job: Reduction<'_>, wanted: bool) -> Option<()> {
        self.enter()?;
        let Reduction { operator, input, output } = job;
        let (area, size, me, unit) = (self.area, self.area.size, self.area.me, operator.unit());
        let share = Edges::sharing(input.len, unit, size).at(1);
        let slice = area.cut(share, size, unit).piece;
        let (rounds, slices) =
            (input.len.div_ceil(size * slice), Edges::Even { piece: slice, total: input.len });
        let bytes = |round: usize, owner: usize| slices.piece(round * size + owner);
        let first = area.next_rounds(rounds);
        let spot = |member: usize, round: usize, owner: usize| {
            let rack = area.rack(member, first + round);
            rack.part(owner * slice..owner * slice + bytes(round, owner).len())
        };
        // Neighbours are likely to share a cache.
        let result = |round: usize, owner: usize| spot((owner ^ 1) % size, round, owner);
        let collect = |round: usize| {
            for owner in area.others().filter(|_| wanted) {
                result(round, owner).drain(output.into(), bytes(round, owner).start);
            }
        };
        for round in 0..=rounds {
            // All who have posted the last step have collected the round that had this one's racks.
            if round > 0 {
                self.all_posted(0).await?;
            }
            for owner in area.others() {
                let (room, skip) = (spot(me, round, owner), bytes(round, owner).start);
                // With one partner, these lines are still this member's from its last visit.
                match size == 2 {
                    true => room.fill(input.into(), skip),
                    false => area.put(Some(owner), room, input.into(), skip),
                }
            }
            if let Some(round) = round.checked_sub(1) {
                let operand = |member| match member == me {
                    true => input.part(bytes(round, me)),
                    false => spot(member, round, me),
                };
                Fold { operator, split: tree::split, operand }.run(size, result(round, me));
                if wanted {
                    result(round, me).drain(output.into(), bytes(round, me).start);
                }
            }
            // Before the post, which tells the others that those racks have been read.
            if let Some(round) = round.checked_sub(2) {
                collect(round);
            }
            self.make_room().await?;
            self.post();
            area.seats.count(area.last_step(), size * slice);
        }
        self.posted(area.all_if(wanted), area.last_step(), 0).await?;
        collect(rounds - 1);
        Some(())
    }
}
