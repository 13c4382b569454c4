//! A reduction's operands as consecutive packed bytes.

use std::ops::Range;

use mpi_adi::Buffer;

use crate::blocks::Edges;
use crate::memory::{Run, Scratch, copy};
use crate::{Blocks, Collective, Kind, Operator};

/// Bytes folded at a time, so that partial results stay in the first-level cache.
const BLOCK: usize = 8 << 10;

/// What a reduction algorithm works on.
#[derive(Clone, Copy)]
pub struct Reduction<'a> {
    pub operator: &'a Operator,
    pub input: Run,
    /// The same as the input or disjoint from it, and empty on a rank that gets no result.
    pub output: Run,
}

impl<'a> Reduction<'a> {
    /// The reduction that a rank's arguments describe. Its result must be copied to `into`.
    #[inline(always)]
    pub fn stage(
        collective: &'a Collective,
        size: usize,
        into: Buffer<'_>,
        [input, output]: &mut [Scratch; 2],
    ) -> Self {
        let operator = collective.operator.as_ref().expect("a reduction has an operator");
        if !matches!(collective.kind, Kind::ReduceScatter | Kind::ReduceScatterBlock) {
            let input = input.packed(collective.outgoing().first());
            return Self { operator, input, output: output.stand_in(into) };
        }
        let edges = collective.send.edges(size);
        let all = stand_in(&collective.send, &edges, size, input);
        pack(&collective.send, &edges, size, all);
        let output =
            if collective.in_place { output.take(into.len()) } else { output.stand_in(into) };
        Self { operator, input: all, output }
    }

    /// The same operator with other operands.
    pub fn with(self, input: Run, output: Run) -> Self {
        Self { input, output, ..self }
    }
}

/// The bytes of `count` blocks if they are consecutive, or else room for as many.
pub fn stand_in(blocks: &Blocks, edges: &Edges, count: usize, scratch: &mut Scratch) -> Run {
    let len = edges.at(count);
    blocks.contiguous(count).map_or_else(|| scratch.take(len), |start| Run { start, len })
}

/// Fills the [`stand_in`] of `count` blocks.
pub fn pack(blocks: &Blocks, edges: &Edges, count: usize, all: Run) {
    if blocks.first().contiguous() != Some(all.start) {
        (0..count).for_each(|index| copy(blocks.get(index), all.part(edges.piece(index))));
    }
}

/// Empties the [`stand_in`] of `count` blocks.
pub fn unpack(all: Run, blocks: &Blocks, edges: &Edges, count: usize) {
    if blocks.first().contiguous() != Some(all.start) {
        (0..count).for_each(|index| copy(all.part(edges.piece(index)), blocks.get(index)));
    }
}

/// Reduces operands that are all within reach, in the order of a tree.
pub struct Fold<'a, F> {
    pub operator: &'a Operator,
    pub split: fn(usize) -> usize,
    pub operand: F,
}

impl<F: Fn(usize) -> Run> Fold<'_, F> {
    /// Sets `out`, which may be one of the operands, to the reduction of the first `count`.
    #[inline(always)]
    pub fn run(&self, count: usize, out: Run) {
        match count {
            1 => copy((self.operand)(0), out),
            2 => self.operator.combine((self.operand)(0), (self.operand)(1), out),
            _ => self.by_blocks(count, out),
        }
    }

    #[inline(never)]
    fn by_blocks(&self, count: usize, out: Run) {
        let unit = self.operator.unit();
        let grain = unit * (64 >> unit.trailing_zeros().min(6));
        let block = match out.len {
            ..=BLOCK => out.len.max(1),
            len => BLOCK.next_multiple_of(grain).min(len),
        };
        let mut scratch = Scratch::new();
        let stack = scratch.take(block * (count.ilog2() as usize + 1));
        for start in (0..out.len).step_by(block) {
            let bytes = start..out.len.min(start + block);
            self.subtree(0..count, &bytes, out.part(bytes.clone()), stack);
        }
    }

    /// Returns where the result is: in `out`, unless it is one operand.
    fn subtree(&self, ranks: Range<usize>, bytes: &Range<usize>, out: Run, stack: Run) -> Run {
        let operand = |rank| (self.operand)(rank).part(bytes.clone());
        let (left, right) = match ranks.len() {
            1 => return operand(ranks.start),
            2 => (operand(ranks.start), operand(ranks.start + 1)),
            size => {
                let middle = ranks.start + (self.split)(size);
                let above = |stack: Run| stack.part(out.len..stack.len);
                let left = self.subtree(ranks.start..middle, bytes, stack.block(0, out.len), stack);
                let stack = above(stack);
                (left, self.subtree(middle..ranks.end, bytes, stack.block(0, out.len), stack))
            }
        };
        self.operator.combine(left, right, out);
        out
    }
}
