//! Copies to and from memory that another core uses.
//!
//! libc's `memcpy` picks `rep movsb` for a few kilobytes and up, which some processors run five
//! times slower when source and destination are aligned differently within a page. Between a
//! page-aligned ring and a buffer from `malloc` they always are.

use std::ptr;

/// The most that [`small`] copies.
pub const SMALL: usize = 32;

/// Copies at most [`SMALL`] bytes without a call.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`], except that the pointers may be null if `len` is zero.
#[inline(always)]
pub unsafe fn small(from: *const u8, to: *mut u8, len: usize) {
    debug_assert!(len <= SMALL);
    // SAFETY: each arm stays within `len` bytes.
    unsafe {
        if len >= 8 {
            if len <= 16 { ends::<8>(from, to, len) } else { ends::<16>(from, to, len) }
        } else if len >= 4 {
            ends::<4>(from, to, len);
        } else if len > 0 {
            ends::<1>(from, to, len);
            ptr::copy_nonoverlapping(from.add(len / 2), to.add(len / 2), 1);
        }
    }
}

/// Copies the first and the last `N` of at least `N` bytes.
#[inline(always)]
unsafe fn ends<const N: usize>(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: `N <= len`.
    unsafe {
        ptr::copy_nonoverlapping(from, to, N);
        ptr::copy_nonoverlapping(from.add(len - N), to.add(len - N), N);
    }
}

/// Copies with ordinary stores, which leave the bytes in this core's cache.
///
/// # Safety
/// As for [`small`], with any length.
#[inline(always)]
pub unsafe fn cached(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { if len <= SMALL { small(from, to, len) } else { long::<false>(from, to, len) } }
}

/// Copies with stores that bypass the cache, which is faster when the reader shares none with us.
/// The bytes are ordered before a later release store, as ordinary stores are.
///
/// # Safety
/// As for [`cached`].
#[inline]
pub unsafe fn streaming(from: *const u8, to: *mut u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { if len <= SMALL { small(from, to, len) } else { long::<true>(from, to, len) } }
}

/// Copies `len` bytes from `stage` to `to`, and as many from `from` to `stage`. In one pass the
/// stage's lines, which another core has written, travel while the local ones are copied.
///
/// # Safety
/// The three ranges must be valid and disjoint.
#[inline]
pub unsafe fn relay(from: *const u8, stage: *mut u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2, and the rest is the caller's promise.
        return unsafe { relay_avx2(from, stage, to, len) };
    }
    // SAFETY: the caller's promise.
    unsafe { relay_lines(from, stage, to, len) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn relay_avx2(from: *const u8, stage: *mut u8, to: *mut u8, len: usize) {
    // SAFETY: the same contract.
    unsafe { relay_lines(from, stage, to, len) }
}

#[inline(always)]
unsafe fn relay_lines(from: *const u8, stage: *mut u8, to: *mut u8, len: usize) {
    let whole = len - len % 64;
    // SAFETY: every access lies within `len` bytes.
    unsafe {
        for at in (0..whole).step_by(64) {
            ptr::copy_nonoverlapping(stage.add(at), to.add(at), 64);
            ptr::copy_nonoverlapping(from.add(at), stage.add(at), 64);
        }
        cached(stage.add(whole), to.add(whole), len - whole);
        cached(from.add(whole), stage.add(whole), len - whole);
    }
}

/// Starts to take ownership of a cache line, so that a later store to it need not wait.
#[inline(always)]
pub fn prepare_to_write(line: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is a hint, which no address makes fault.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) line, options(readonly, nostack, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) line, options(readonly, nostack, preserves_flags));
    }
    _ = line;
}

#[inline]
unsafe fn long<const STREAM: bool>(from: *const u8, to: *mut u8, len: usize) {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("avx2") {
        // SAFETY: the processor has AVX2, and the rest is the caller's promise.
        return unsafe { avx2::<STREAM>(from, to, len) };
    }
    // SAFETY: the caller's promise.
    unsafe { ptr::copy_nonoverlapping(from, to, len) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
unsafe fn avx2<const STREAM: bool>(from: *const u8, to: *mut u8, len: usize) {
    use std::arch::asm;
    use std::arch::x86_64::{
        _mm_sfence, _mm256_loadu_si256, _mm256_store_si256, _mm256_stream_si256,
    };

    /// From this length both halves go at once, so that one flows while the other meets a new page.
    /// Streaming stores lose by that.
    const IN_HALVES: usize = 8 << 10;

    // SAFETY: `len > 32`, every access lies within it, and the loop's stores are aligned.
    unsafe {
        if len <= 64 {
            return ends::<32>(from, to, len);
        }
        let mut done = to.addr().wrapping_neg() % 64;
        if done != 0 {
            ptr::copy_nonoverlapping(from, to, 64);
        }
        let line = |at: usize| {
            let mut low = _mm256_loadu_si256(from.add(at).cast());
            let mut high = _mm256_loadu_si256(from.add(at + 32).cast());
            // Keeps the compiler from turning the loop back into a call to `memcpy`.
            asm!("/* {0} {1} */", inout(ymm_reg) low, inout(ymm_reg) high, options(pure, nomem, nostack, preserves_flags));
            if STREAM {
                _mm256_stream_si256(to.add(at).cast(), low);
                _mm256_stream_si256(to.add(at + 32).cast(), high);
            } else {
                _mm256_store_si256(to.add(at).cast(), low);
                _mm256_store_si256(to.add(at + 32).cast(), high);
            }
        };
        if len >= IN_HALVES && !STREAM {
            let half = (len - done) / 128 * 64;
            for at in (done..done + half).step_by(64) {
                line(at);
                line(at + half);
            }
            done += 2 * half;
        }
        while done + 64 <= len {
            line(done);
            done += 64;
        }
        // The tail stays out of the lines above, where it would undo their streaming.
        match len - done {
            rest @ ..=SMALL => small(from.add(done), to.add(done), rest),
            rest => ends::<32>(from.add(done), to.add(done), rest),
        }
        if STREAM {
            _mm_sfence();
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_relay_moves_exactly_its_bytes_one_place_on() {
        let places: [[u8; 300]; 3] = [0, 1, 2].map(|n| std::array::from_fn(|i| (i * 3 + n) as u8));
        for len in 0..300 {
            let ([from, mut stage, mut to], mut wanted) = (places, places);
            wanted[1][..len].copy_from_slice(&places[0][..len]);
            wanted[2][..len].copy_from_slice(&places[1][..len]);
            // SAFETY: the arrays are apart, and long enough.
            unsafe { super::relay(from.as_ptr(), stage.as_mut_ptr(), to.as_mut_ptr(), len) };
            assert_eq!([from, stage, to], wanted, "{len} bytes");
        }
    }

    #[test]
    fn every_length_and_alignment_copies_exactly_its_bytes() {
        let source: Vec<u8> = (0..8500).map(|i| (i % 251 + 1) as u8).collect();
        for copy in [super::cached, super::streaming] {
            let lengths = (0..300).chain(8180..8330);
            for (len, start) in lengths.flat_map(|len| (0..64).map(move |start| (len, start))) {
                let (mut got, mut wanted) = ([0; 8500], [0; 8500]);
                wanted[start..start + len].copy_from_slice(&source[3..3 + len]);
                // SAFETY: both ranges are in bounds.
                unsafe { copy(source[3..].as_ptr(), got[start..].as_mut_ptr(), len) };
                assert_eq!(got, wanted, "{len} bytes at {start}");
            }
        }
    }
}
