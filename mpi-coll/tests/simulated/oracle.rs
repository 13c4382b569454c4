//! Each collective's arguments, and its result by the standard's definition.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use mpi_adi::{Buffer, Rank};
use mpi_coll::{Blocks, Collective, Kind, Kind::*, Operator, Root};
use mpi_dataloop::{Datatype, Predefined};
use mpi_op::Op;

/// What no call may overwrite.
const GAP: u64 = 0x5a5a_5a5a_5a5a_5a5a;

/// One word in every two.
static SPARSE: LazyLock<Datatype> =
    LazyLock::new(|| Datatype::from(Predefined::Uint64).resized(0, 16).unwrap());

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    /// Neither associative nor commutative, so only one tree gives the right result.
    Mix,
    FloatSum,
    IntegerSum,
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub kind: Kind,
    pub count: usize,
    /// Taken modulo the size.
    pub root: usize,
    pub in_place: bool,
    /// Whether some ranks' datatypes have gaps.
    pub sparse: bool,
    pub operation: Operation,
}

fn mix(left: u64, right: u64) -> u64 {
    (left.rotate_left(23) ^ right.wrapping_mul(3))
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        .wrapping_add(1)
}

/// Blocks of words, with what they should hold in the end.
struct Memory {
    words: Vec<u64>,
    expected: Vec<u64>,
    blocks: Vec<Range<usize>>,
    stride: usize,
}

impl Memory {
    fn new(counts: impl Iterator<Item = usize>, sparse: bool, spaced: bool) -> Self {
        let (stride, mut end) = (1 + usize::from(sparse), 0);
        let place = |count| {
            let start = end + usize::from(spaced);
            end = start + count * stride;
            start..end
        };
        let blocks = counts.map(place).collect();
        Self { words: vec![GAP; end + 1], expected: vec![GAP; end + 1], blocks, stride }
    }

    fn expect(&mut self, block: usize, value: impl Fn(usize) -> u64) {
        let places = self.blocks[block].clone().step_by(self.stride);
        places.enumerate().for_each(|(item, at)| self.expected[at] = value(item));
    }

    fn fill(&mut self, block: usize, value: impl Fn(usize) -> u64) {
        self.expect(block, value);
        let range = self.blocks[block].clone();
        self.words[range.clone()].copy_from_slice(&self.expected[range]);
    }

    fn describe(&mut self, listed: bool) -> Blocks {
        let datatype =
            if self.stride == 2 { &*SPARSE } else { Datatype::predefined(Predefined::Uint64) };
        let base = self.words.as_mut_ptr();
        let buffer = |block: &Range<usize>| {
            Buffer::new(base.wrapping_add(block.start).cast(), block.len() / self.stride, datatype)
        };
        match self.blocks.first() {
            Some(first) if !listed => {
                Blocks::even(base.cast(), first.len() / self.stride, datatype)
            }
            _ => self.blocks.iter().map(buffer).collect(),
        }
    }
}

/// One rank's buffers for one case.
pub struct Buffers(Memory, Memory);

impl Buffers {
    pub fn are_right(&self) -> bool {
        self.0.words == self.0.expected && self.1.words == self.1.expected
    }
}

impl Case {
    fn value(&self, from: usize, to: usize, item: usize) -> u64 {
        let bits = mix(mix(from as u64, to as u64), item as u64);
        match self.operation {
            Operation::FloatSum => {
                ((bits as i64 as f64) / (1u64 << (bits >> 20 & 31)) as f64).to_bits()
            }
            _ => bits,
        }
    }

    fn apply(&self, left: u64, right: u64) -> u64 {
        match self.operation {
            Operation::Mix => mix(left, right),
            Operation::FloatSum => (f64::from_bits(left) + f64::from_bits(right)).to_bits(),
            Operation::IntegerSum => left.wrapping_add(right),
        }
    }

    /// Pairs neighbours from the left: in a scan all of them, else until a power of two remain.
    fn fold(&self, ranks: Range<usize>, block: usize, item: usize) -> u64 {
        let mut values: Vec<u64> = ranks.map(|rank| self.value(rank, block, item)).collect();
        while values.len() > 1 {
            let scan = matches!(self.kind, Scan | Exscan);
            let pairs = if scan {
                values.len() / 2
            } else {
                values.len() - values.len().next_power_of_two() / 2
            };
            let paired = values[..2 * pairs].chunks(2).map(|pair| self.apply(pair[0], pair[1]));
            values = paired.chain(values[2 * pairs..].iter().copied()).collect();
        }
        values[0]
    }

    fn operator(&self, sparse: bool) -> Operator {
        let predefined =
            |named| Operator::predefined(Op::Sum, Datatype::predefined(named)).unwrap();
        let stride = 1 + usize::from(sparse);
        let function = move |left: *const u8, right: *mut u8, count| {
            for at in (0..count).map(|item| item * stride) {
                // SAFETY: both arrays have `count` items of the datatype.
                unsafe {
                    *right.cast::<u64>().add(at) =
                        mix(*left.cast::<u64>().add(at), *right.cast::<u64>().add(at))
                };
            }
        };
        match self.operation {
            Operation::Mix => Operator::user(
                Arc::new(function),
                if sparse { SPARSE.clone() } else { Predefined::Uint64.into() },
            ),
            Operation::FloatSum => predefined(Predefined::Double),
            Operation::IntegerSum => predefined(Predefined::Uint64),
        }
    }

    /// The part of rank `me` of `ours`, whose peers are `theirs`: the same ranks, or another group.
    pub fn prepare(
        &self,
        me: usize,
        ours: Range<usize>,
        theirs: Range<usize>,
    ) -> (Collective, Buffers) {
        let (kind, inter) = (self.kind, ours != theirs);
        let root = self.root % ours.end.max(theirs.end);
        let (is_root, served) = (me == root, theirs.contains(&root));
        let varies =
            matches!(kind, Gatherv | Scatterv | Allgatherv | Alltoallv | Alltoallw | ReduceScatter)
                || matches!(kind, NeighborAllgatherv | NeighborAlltoallv | NeighborAlltoallw);
        let count = |key: usize| if varies { self.count * (key % 3) } else { self.count };
        let in_place =
            self.in_place && !inter && !kind.is_neighbourly() && (is_root || !kind.is_rooted());
        let reduces =
            matches!(kind, Reduce | Allreduce | Scan | Exscan | ReduceScatter | ReduceScatterBlock);
        let sparse = |side: usize| self.sparse && (me + if reduces { 0 } else { side }) % 3 != 2;
        let spaced = varies && self.sparse && !reduces;
        let none = || Memory::new([].into_iter(), false, false);
        let one = |side, count: usize| Memory::new([count].into_iter(), sparse(side), false);
        let many = |side, count: &dyn Fn(usize) -> usize| {
            Memory::new(theirs.clone().map(count), sparse(side), spaced)
        };
        let (mut send, mut receive, mut listed) = (none(), none(), [false; 2]);
        match kind {
            Barrier => {}
            Bcast if is_root => {
                receive = one(1, self.count);
                receive.fill(0, |item| self.value(root, 0, item));
            }
            Bcast | Scatter | Scatterv => {
                if is_root {
                    (send, listed[0]) = (many(0, &count), varies);
                    theirs.clone().for_each(|to| {
                        send.fill(to - theirs.start, |item| self.value(root, to, item))
                    });
                }
                if served && (kind == Bcast || !in_place) {
                    receive = one(1, count(me));
                    receive.expect(0, |item| {
                        self.value(root, if kind == Bcast { 0 } else { me }, item)
                    });
                }
            }
            Gather | Gatherv | Allgather | Allgatherv => {
                if is_root || !kind.is_rooted() {
                    (receive, listed[1]) = (many(1, &count), varies);
                    theirs.clone().for_each(|from| {
                        receive.expect(from - theirs.start, |item| self.value(from, 0, item))
                    });
                }
                if in_place {
                    receive.fill(me, |item| self.value(me, 0, item));
                } else {
                    send = one(0, count(me));
                    send.fill(0, |item| self.value(me, 0, item));
                }
            }
            Alltoall | Alltoallv | Alltoallw => {
                (send, receive, listed) =
                    (many(0, &|to| count(me + to)), many(1, &|from| count(me + from)), [varies; 2]);
                for (block, peer) in theirs.clone().enumerate() {
                    if in_place { &mut receive } else { &mut send }
                        .fill(block, |item| self.value(me, peer, item));
                    receive.expect(block, |item| self.value(peer, me, item));
                }
            }
            Reduce | Allreduce | Scan | Exscan => {
                (send, receive) = (one(0, self.count), one(1, self.count));
                if in_place { &mut receive } else { &mut send }
                    .fill(0, |item| self.value(me, 0, item));
                let ranks = match kind {
                    Scan => 0..me + 1,
                    Exscan => 0..me,
                    Reduce if !is_root => 0..0,
                    _ => theirs.clone(),
                };
                if !ranks.is_empty() {
                    receive.expect(0, |item| self.fold(ranks.clone(), 0, item));
                }
            }
            ReduceScatter | ReduceScatterBlock => {
                // Two groups must have vectors of the same length.
                let count =
                    |rank: usize| if inter { self.count * theirs.len() } else { count(rank) };
                let start = |rank: usize| (ours.start..rank).map(count).sum::<usize>();
                (send, listed[0]) =
                    (Memory::new(ours.clone().map(count), sparse(0), false), varies);
                for (block, first) in ours.clone().map(start).enumerate() {
                    send.fill(block, |item| self.value(me, 0, first + item));
                }
                let first = start(me);
                receive = one(1, count(me));
                receive.expect(0, |item| self.fold(theirs.clone(), 0, first + item));
            }
            _ => {
                let gathers = matches!(kind, NeighborAllgather | NeighborAllgatherv);
                let around = [(me + ours.len() - 1) % ours.len(), (me + 1) % ours.len()];
                send = Memory::new([count(me); 2].into_iter(), sparse(0), spaced);
                (receive, listed) =
                    (Memory::new(around.into_iter().map(count), sparse(1), spaced), [varies; 2]);
                for (side, from) in around.into_iter().enumerate() {
                    send.fill(side, |item| self.value(me, side, item));
                    receive.expect(side, |item| {
                        self.value(from, if gathers { 0 } else { side ^ 1 }, item)
                    });
                }
            }
        }
        let collective = Collective {
            kind,
            root: match () {
                _ if !kind.is_rooted() => Root::Rank(Rank(0)),
                _ if served => Root::Rank(Rank((root - theirs.start) as u32)),
                _ if is_root => Root::Caller,
                _ => Root::Sibling,
            },
            send: send.describe(listed[0]),
            receive: receive.describe(listed[1]),
            in_place: in_place && kind != Bcast,
            operator: reduces.then(|| self.operator(sparse(0))),
        };
        (collective, Buffers(send, receive))
    }
}
