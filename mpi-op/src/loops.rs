//! The loops that carry a rule for one element over an array.

use half::slice::HalfFloatSliceExt;
use std::array;

/// Takes left, right, output and a length in bytes, under the contract of `Kernel::combine_raw`.
pub type Loop = unsafe fn(*const u8, *const u8, *mut u8, usize);

/// An operation on two values of a type for which any bits are valid.
pub trait Rule<T> {
    fn apply(left: T, right: T) -> T;
}

/// The loop for a rule that vector units cannot help.
pub unsafe fn scalar<T, R: Rule<T>>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    let (left, right, out) = (left.cast::<T>(), right.cast::<T>(), out.cast::<T>());
    for i in 0..bytes / size_of::<T>() {
        // SAFETY: element `i` lies within all three arrays.
        unsafe {
            let value = R::apply(left.add(i).read_unaligned(), right.add(i).read_unaligned());
            out.add(i).write_unaligned(value);
        }
    }
}

/// Reads `N` elements before it writes any, so one vector loop serves whichever operand is `out`.
#[inline(always)]
unsafe fn blocks<T: Copy, R: Rule<T>, const N: usize>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
) {
    let (count, tail) = (bytes / size_of::<[T; N]>(), bytes % size_of::<[T; N]>());
    // SAFETY: every block, and then the tail, lies within the first `bytes` of each array.
    unsafe {
        for block in 0..count {
            let a = left.cast::<[T; N]>().add(block).read_unaligned();
            let b = right.cast::<[T; N]>().add(block).read_unaligned();
            let values: [T; N] = array::from_fn(|i| R::apply(a[i], b[i]));
            out.cast::<[T; N]>().add(block).write_unaligned(values);
        }
        let at = bytes - tail;
        scalar::<T, R>(left.add(at), right.add(at), out.add(at), tail);
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn avx2<T: Copy, R: Rule<T>, const N: usize>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
) {
    // SAFETY: the same contract.
    unsafe { blocks::<T, R, N>(left, right, out, bytes) }
}

/// From this many bytes on, aligned stores repay a second call.
#[cfg(target_arch = "x86_64")]
const LONG: usize = 2048;

/// Runs `each` on at least [`LONG`] bytes, so that few of its stores straddle two cache lines.
#[cfg(target_arch = "x86_64")]
#[inline(never)]
unsafe fn aligned(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
    each: Loop,
    element: usize,
) {
    let head = out.addr().wrapping_neg() % 32 / element * element;
    // SAFETY: both parts are whole elements, within the first `bytes` of each array.
    unsafe {
        each(left, right, out, head);
        each(left.add(head), right.add(head), out.add(head), bytes - head);
    }
}

/// The loop that takes `N` elements at a time with the widest vectors of this processor.
pub unsafe fn vector<T: Copy, R: Rule<T>, const N: usize>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
) {
    #[cfg(target_arch = "x86_64")]
    if bytes >= size_of::<[T; N]>() && is_x86_feature_detected!("avx2") {
        // SAFETY: the same contract, and the processor has the instructions.
        return unsafe {
            match bytes {
                ..LONG => avx2::<T, R, N>(left, right, out, bytes),
                _ => aligned(left, right, out, bytes, avx2::<T, R, N>, size_of::<T>()),
            }
        };
    }
    // SAFETY: the same contract.
    unsafe { blocks::<T, R, N>(left, right, out, bytes) }
}

/// The loop for 16-bit formats, which C computes as `T`, made of `float`s, and then rounds.
pub unsafe fn widened<Half: Copy + Default, T, R: Rule<T>>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
) where
    [Half]: HalfFloatSliceExt,
{
    const BLOCK: usize = 128;
    let (mut narrow, mut wide) = ([Half::default(); BLOCK], [[0f32; BLOCK]; 2]);
    for at in (0..bytes).step_by(size_of_val(&narrow)) {
        let len = size_of_val(&narrow).min(bytes - at);
        let narrow = &mut narrow[..len / 2];
        // SAFETY: `len` bytes at `at` lie within each array, and twice that within a wide block.
        unsafe {
            for (from, wide) in [left, right].into_iter().zip(&mut wide) {
                from.add(at).copy_to_nonoverlapping(narrow.as_mut_ptr().cast(), len);
                narrow.convert_to_f32_slice(&mut wide[..len / 2]);
            }
            let [a, b] = wide.each_mut().map(|block| block.as_mut_ptr().cast::<u8>());
            scalar::<T, R>(a, b, b, 2 * len);
            narrow.convert_from_f32_slice(&wide[1][..len / 2]);
            out.add(at).copy_from_nonoverlapping(narrow.as_ptr().cast(), len);
        }
    }
}

/// The loop whose result is the left operand if `LEFT`, else the right.
pub unsafe fn select<const LEFT: bool>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    bytes: usize,
) {
    let from = if LEFT { left } else { right };
    if from != out {
        // SAFETY: an operand that is not the output is disjoint from it.
        unsafe { out.copy_from_nonoverlapping(from, bytes) }
    }
}
