//! Operations on pairs of a value and an index, which touch no padding.

use crate::Op;
use crate::loops::Loop;

/// The loop for `op` on pairs of `V` and `I`, padded as in C unless `packed`.
pub const fn find<V: PartialOrd + Copy, I: PartialOrd + Copy>(
    op: Op,
    packed: bool,
) -> Option<Loop> {
    const MAX: u8 = Op::MaxLoc as u8;
    const MIN: u8 = Op::MinLoc as u8;
    const REPLACE: u8 = Op::Replace as u8;
    const NO_OP: u8 = Op::NoOp as u8;
    Some(match (op, packed || size_of::<V>() == size_of::<I>()) {
        (Op::MaxLoc, true) => pairs::<V, I, MAX, true>,
        (Op::MinLoc, true) => pairs::<V, I, MIN, true>,
        (Op::MaxLoc, false) => pairs::<V, I, MAX, false>,
        (Op::MinLoc, false) => pairs::<V, I, MIN, false>,
        (Op::Replace, false) => pairs::<V, I, REPLACE, false>,
        (Op::NoOp, false) => pairs::<V, I, NO_OP, false>,
        _ => return None,
    })
}

unsafe fn pairs<V: PartialOrd + Copy, I: PartialOrd + Copy, const OP: u8, const PACKED: bool>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
) {
    // Each member is aligned to its size, so C gives both as much room as the larger needs.
    let larger = size_of::<V>().max(size_of::<I>());
    let (index, stride) = if PACKED {
        (size_of::<V>(), size_of::<V>() + size_of::<I>())
    } else {
        (larger, 2 * larger)
    };
    for at in (0..bytes).step_by(stride) {
        // SAFETY: the pair at `at` lies within the array.
        let read = |array: *const u8| unsafe {
            let pair = array.add(at);
            (pair.cast::<V>().read_unaligned(), pair.add(index).cast::<I>().read_unaligned())
        };
        let (a, b) = (read(left), read(right));
        let first_of_equals = a.0 == b.0 && a.1 < b.1;
        let left_wins = match Op::ALL[OP as usize] {
            Op::MaxLoc => a.0 > b.0 || first_of_equals,
            Op::MinLoc => a.0 < b.0 || first_of_equals,
            op => op == Op::Replace,
        };
        let winner = if left_wins { a } else { b };
        // SAFETY: the pair at `at` lies within the output.
        unsafe {
            out.add(at).cast::<V>().write_unaligned(winner.0);
            out.add(at + index).cast::<I>().write_unaligned(winner.1);
        }
    }
}
