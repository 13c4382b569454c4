//! Holds windows to plain arrays.

use std::ptr;

use mpi_adi::{Buffer, Device, Rank, Result, Settings};
use mpi_coll::Team;
use mpi_core::{Info, ThreadJob};
use mpi_dataloop::{Datatype, Predefined};
use mpi_device_ch3::Ch3;
use mpi_op::Op;
use mpi_rma::{Lock, Part, Place, Update, Windows};

pub type Window = mpi_rma::Window<Ch3>;

pub const RANKS: usize = 3;
/// The `u32`s in each rank's part: several messages' worth.
pub const WORDS: usize = 40_000;

#[derive(Clone, Copy, Debug)]
pub enum Memory {
    Allocated,
    Segment,
    Private,
    Attached,
}

pub const MEMORIES: [Memory; 4] =
    [Memory::Allocated, Memory::Segment, Memory::Private, Memory::Attached];

pub const PATHS: [(&str, &str); 4] = [
    ("FERRY_HOST_CPUS", "1"),
    ("FERRY_HOST_CPUS", "64"),
    ("FERRY_SINGLE_COPY", "0"),
    ("FERRY_TRANSPORTS", "tcp"),
];

/// Gives `body` a window of zeros, and the displacement in bytes at which each rank's part starts.
pub fn with_window(
    memory: Memory,
    (name, value): (&str, &str),
    body: impl Fn(&Window, &[isize]) -> Result<()> + Sync,
) {
    let job = ThreadJob { ranks: RANKS, settings: Settings::default().with(name, value) };
    let ran = job.run(Ch3::threads, |process| {
        let (windows, world, info) = (Windows::new(process.device()), process.world(), Info::new());
        let (mut private, segment) =
            (vec![0_u32; WORDS], process.device().create_segment(4 * WORDS + 64)?);
        let part = |base| Part { base, size: 4 * WORDS, unit: 1 };
        let (base, mut starts) = (private.as_mut_ptr().cast::<u8>(), [0; RANKS]);
        // SAFETY: the memory outlives the window, and is only used through it.
        let window = unsafe {
            match memory {
                Memory::Allocated => windows.allocate(world, 4 * WORDS, 1, &info)?,
                Memory::Segment => {
                    windows.create(world, part(segment.as_ptr().add(64)), Some(&segment), &info)?
                }
                Memory::Private => windows.create(world, part(base), None, &info)?,
                Memory::Attached => {
                    let window = windows.dynamic(world, &info)?;
                    window.attach(base, 4 * WORDS)?;
                    world.allgather(&[base.addr() as isize], &mut starts).map(|()| window)?
                }
            }
        };
        body(&window, &starts).and_then(|()| window.close())
    });
    ran.unwrap();
}

/// `blocks` runs of `block` words, `gap` words apart.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub blocks: usize,
    pub block: usize,
    pub gap: usize,
}

impl Shape {
    fn words(self) -> impl Iterator<Item = usize> {
        (0..self.blocks).flat_map(move |index| {
            (0..self.block).map(move |word| index * (self.block + self.gap) + word)
        })
    }

    fn span(self) -> usize {
        self.words().last().map_or(0, |last| last + 1)
    }

    fn datatype(self) -> Datatype {
        Datatype::from(Predefined::Uint32)
            .vector(self.blocks, self.block, (self.block + self.gap) as isize)
            .unwrap()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub origin: usize,
    pub target: usize,
    /// Put, get, and then `OPS` without and with a result.
    pub action: usize,
    pub start: usize,
    pub shape: Shape,
    pub local_gap: usize,
}

const OPS: [Op; 4] = [Op::Sum, Op::BitXor, Op::Replace, Op::NoOp];

impl Step {
    fn local(self) -> Shape {
        Shape { gap: self.local_gap, ..self.shape }
    }

    fn op(self) -> Op {
        [Op::Replace, Op::NoOp].into_iter().chain(OPS).chain(OPS).nth(self.action).unwrap()
    }

    fn fetches(self) -> bool {
        self.action == 1 || self.action >= 6
    }

    /// The result's buffer, or `None` if the access reaches outside.
    fn model(self, part: &mut [u32], operand: &[u32]) -> Option<Vec<u32>> {
        let mut result = vec![0; operand.len()];
        let touches = !operand.is_empty() && (self.fetches() || self.op() != Op::NoOp);
        if touches && self.start + self.shape.span() > WORDS {
            return None;
        }
        for (there, here) in self.shape.words().zip(self.local().words()).filter(|_| touches) {
            let word = &mut part[self.start + there];
            result[here] = if self.fetches() { *word } else { 0 };
            *word = match self.op() {
                Op::Sum => word.wrapping_add(operand[here]),
                Op::BitXor => *word ^ operand[here],
                Op::Replace => operand[here],
                _ => *word,
            };
        }
        Some(result)
    }

    fn run(self, window: &Window, starts: &[isize], operand: &[u32]) -> Result<Vec<u32>> {
        let (mut result, rank) = (vec![0_u32; operand.len()], Rank(self.target as u32));
        let (here, there) = (self.local().datatype(), self.shape.datatype());
        let (data, into) = (
            Buffer::new(operand.as_ptr().cast(), 1, &here),
            Buffer::new(result.as_mut_ptr().cast(), 1, &here),
        );
        let displacement = starts[self.target] + 4 * self.start as isize;
        let place = Place { rank, displacement, layout: Buffer::new(ptr::null(), 1, &there) };
        let update = Update::new(self.op(), Predefined::Uint32)?;
        window.lock(Lock::Exclusive, rank, false)?;
        // SAFETY: both vectors span the datatype and outlive the epoch.
        let issued = unsafe {
            match self.action {
                0 => window.put_raw(data, place),
                1 => window.get_raw(into, place),
                2..6 => window.accumulate_raw(data, place, update),
                _ => window.get_accumulate_raw(data, into, place, update),
            }
        };
        issued.and(window.unlock(rank)).map(|()| result)
    }
}

pub fn check(memory: Memory, path: (&str, &str), steps: &[Step]) {
    with_window(memory, path, |window, starts| {
        let (me, mut model) = (window.comm().rank(), vec![vec![0; WORDS]; RANKS]);
        for (number, step) in (1_u32..).zip(steps) {
            let operand: Vec<_> = (0..step.local().span() as u32)
                .map(|i| (i + number).wrapping_mul(0x9e37_79b9))
                .collect();
            let expected = step.model(&mut model[step.target], &operand);
            if step.origin == me.index() {
                let outcome = step.run(window, starts, &operand).map_err(|error| error.class());
                assert!(outcome == expected.ok_or(mpi_adi::ErrorClass::RmaRange), "{step:?}");
            }
            window.comm().barrier()?;
        }
        let mut own = vec![0_u32; WORDS];
        window.fence(false)?;
        window.get(&mut own, me, starts[me.index()])?;
        assert!(own == model[me.index()], "rank {me}'s part differs");
        window.fence(true)
    });
}
