//! Holds windows to plain arrays.
#![no_main]

#[path = "../../mpi-rma/tests/windows/model.rs"]
mod model;

use model::{MEMORIES, PATHS, RANKS, Shape, Step};

fn step(bytes: &[u8; 6]) -> Step {
    let [ranks, action, start, blocks, block, flags] = bytes.map(usize::from);
    let scaled =
        |value: usize, bit: usize| if flags >> bit & 1 == 1 { value * 40 } else { value % 5 };
    Step {
        origin: ranks % RANKS,
        target: ranks / RANKS % RANKS,
        action: action % 10,
        start: scaled(start, 0) * 4,
        shape: match flags & 2 {
            0 => Shape { blocks: scaled(blocks, 2), block: 1 + block % 3, gap: flags >> 6 },
            _ => Shape { blocks: blocks % 9, block: 1 + scaled(block, 2), gap: flags >> 6 },
        },
        local_gap: flags >> 3 & 1,
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[memory, path], steps)) = input.split_first_chunk() else { return };
    let steps: Vec<Step> = steps.as_chunks().0.iter().take(24).map(step).collect();
    model::check(MEMORIES[usize::from(memory % 4)], PATHS[usize::from(path % 4)], &steps);
});
