//! Tests of windows on every path, with ranks as threads.

mod model;

use mpi_adi::{Buffer, Device, ErrorClass, Rank};
use mpi_dataloop::Predefined;
use mpi_op::Op;
use mpi_rma::{Lock, Place, Update};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use model::{MEMORIES, PATHS, RANKS, Shape, Step, WORDS, with_window};

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let size = prop_oneof![
        (0..4_usize, 1..4_usize),
        (1..9000_usize, 1..3_usize),
        (1..9_usize, 100..3000_usize)
    ];
    let start = prop_oneof![0..20_usize, 0..WORDS + 10];
    let step = (0..RANKS, 0..RANKS, 0..10_usize, start, size, 0..3_usize, 0..2_usize).prop_map(
        |(origin, target, action, start, (blocks, block), gap, local_gap)| Step {
            origin,
            target,
            action,
            start,
            shape: Shape { blocks, block, gap },
            local_gap,
        },
    );
    prop::collection::vec(step, 1..25)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 40,
        rng_seed: RngSeed::Fixed(5),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn accesses_agree_with_plain_arrays(memory in 0..MEMORIES.len(), path in 0..PATHS.len(), steps in steps()) {
        model::check(MEMORIES[memory], PATHS[path], &steps);
    }
}

#[test]
fn a_request_fails_even_if_the_refusal_has_come_before_it_is_made() {
    for (memory, path) in MEMORIES.into_iter().flat_map(|memory| PATHS.map(|path| (memory, path))) {
        with_window(memory, path, |window, starts| {
            let (comm, mut word) = (window.comm(), [0_u32]);
            let beyond = Place::bytes(Rank(0), starts[0] + 64 * WORDS as isize, 4);
            window.lock_all(false)?;
            // SAFETY: the word outlives the epoch.
            let refused =
                unsafe { window.get_raw(Buffer::of_mut(&mut word), beyond) }.and_then(|()| {
                    for _ in 0..20 {
                        comm.device().progress(comm.context());
                        std::thread::sleep(std::time::Duration::from_micros(500));
                    }
                    Ok(window.request(Rank(0))?.wait(comm.device())?)
                });
            assert_eq!(refused.map_err(|error| error.class()), Err(ErrorClass::RmaRange));
            _ = window.flush_all();
            window.unlock_all()
        });
    }
}

#[test]
fn updates_are_atomic_and_locks_exclusive_on_every_path() {
    const ROUNDS: u32 = 30;
    for (memory, path) in MEMORIES.into_iter().flat_map(|memory| PATHS.map(|path| (memory, path))) {
        with_window(memory, path, |window, starts| {
            let (target, sum) = (Rank(0), Update::new(Op::Sum, Predefined::Uint32)?);
            let (summed, swapped, locked) = (starts[0] + 8, starts[0] + 4, starts[0]);
            let mut word = [0_u32];
            for round in 0..ROUNDS {
                // Large and small updates of one word take different paths.
                window.lock_all(false)?;
                window.accumulate(
                    &vec![1_u32; [1, 9000][round as usize % 2]],
                    target,
                    summed,
                    sum,
                )?;
                assert!(
                    window.fetch_and_update(1_u32, target, summed, sum)? > 2 * round,
                    "an update was overtaken"
                );
                let mut seen = 0_u32;
                while let old = window.compare_and_swap(seen, seen + 1, target, swapped)?
                    && old != seen
                {
                    seen = old;
                }
                window.unlock_all()?;
                window.lock(Lock::Exclusive, target, false)?;
                window.get(&mut word, target, locked)?;
                window.put(&[word[0] + 1], target, locked)?;
                window.unlock(target)?;
            }
            let (mut words, all) = ([0; 4], RANKS as u32 * ROUNDS);
            window.fence(false)?;
            window.get(&mut words, target, starts[0])?;
            assert_eq!(words, [all, all, 2 * all, all / 2], "{memory:?} {path:?}");
            window.fence(true)
        });
    }
}
