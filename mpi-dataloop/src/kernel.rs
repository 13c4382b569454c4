//! The innermost loops, which move blocks of one length, specialised by that length.
//!
//! `PACK` is the direction throughout: from the user's memory to packed bytes, or back. Nothing
//! outside the blocks is read or written, since a hole may be unmapped or another thread's.

use std::mem::MaybeUninit;

use crate::layout::Run;

/// Copies this long go to the C library, which knows when to bypass the cache. Below, a vector
/// loop is as fast and, unlike `rep movsb`, stays so at any relative alignment.
const LIBRARY_COPY: usize = 4 << 20;

pub(crate) const LINE: usize = 64;

/// How many blocks ahead a loop prefetches if they are so far apart that the processor's own
/// prefetcher, which stops at the end of a page, gets little use out of a stream.
const AHEAD: usize = 40;
const FAR_APART: usize = 4 * LINE;

/// The addresses of some items in the user's memory.
pub(crate) trait Places: Copy {
    /// # Safety
    /// There is an item `index`.
    unsafe fn at(self, index: usize) -> *mut u8;

    /// # Safety
    /// There are items `index` and `index + 1`.
    #[inline(always)]
    unsafe fn pair(self, index: usize) -> [*mut u8; 2] {
        // SAFETY: the caller's promise.
        unsafe { [self.at(index), self.at(index + 1)] }
    }

    /// The items from `index` on, with `offset` added to each address.
    fn from(self, index: usize, offset: isize) -> Self;

    /// The distance between neighbours, if it is constant.
    fn stride(self) -> Option<isize>;
}

#[derive(Clone, Copy)]
pub(crate) struct Strided(pub *mut u8, pub isize);

#[derive(Clone, Copy)]
pub(crate) struct Gathered<'a>(pub *mut u8, pub &'a [i32]);

impl Places for Strided {
    #[inline(always)]
    unsafe fn at(self, index: usize) -> *mut u8 {
        self.from(index, 0).0
    }

    #[inline(always)]
    fn from(self, index: usize, offset: isize) -> Self {
        let offset = self.1.wrapping_mul(index as isize).wrapping_add(offset);
        Self(self.0.wrapping_offset(offset), self.1)
    }

    #[inline(always)]
    fn stride(self) -> Option<isize> {
        Some(self.1)
    }
}

impl Places for Gathered<'_> {
    #[inline(always)]
    unsafe fn at(self, index: usize) -> *mut u8 {
        // SAFETY: the caller vouches for the index.
        self.0.wrapping_offset(unsafe { *self.1.get_unchecked(index) } as isize)
    }

    /// One load for both offsets, since loads are what a gather runs out of.
    #[inline(always)]
    unsafe fn pair(self, index: usize) -> [*mut u8; 2] {
        // SAFETY: the caller vouches for the indices.
        let both = unsafe { self.1.as_ptr().add(index).cast::<i64>().read_unaligned() };
        let (low, high) = (both as i32 as isize, (both >> 32) as isize);
        let (first, second) =
            if cfg!(target_endian = "little") { (low, high) } else { (high, low) };
        [self.0.wrapping_offset(first), self.0.wrapping_offset(second)]
    }

    #[inline(always)]
    fn from(self, index: usize, offset: isize) -> Self {
        Self(self.0.wrapping_offset(offset), &self.1[index..])
    }

    #[inline(always)]
    fn stride(self) -> Option<isize> {
        None
    }
}

/// Defines an unsafe function whose body is compiled twice, for AVX2 and for any processor.
macro_rules! multiversion {
    ($(#[$doc:meta])* fn $name:ident<PACK $(, $P:ident)?>($($arg:ident: $type:ty),*) $body:block) => {
        $(#[$doc])*
        #[inline]
        pub(crate) unsafe fn $name<const PACK: bool $(, $P: Places)?>($($arg: $type),*) {
            #[inline(always)]
            unsafe fn body<const PACK: bool $(, $P: Places)?>($($arg: $type),*) $body

            #[inline(never)]
            unsafe fn portable<const PACK: bool $(, $P: Places)?>($($arg: $type),*) {
                // SAFETY: the contract is the same.
                unsafe { body::<PACK $(, $P)?>($($arg),*) }
            }

            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") {
                #[target_feature(enable = "avx2")]
                unsafe fn avx2<const PACK: bool $(, $P: Places)?>($($arg: $type),*) {
                    // SAFETY: the contract is the same.
                    unsafe { body::<PACK $(, $P)?>($($arg),*) }
                }
                // SAFETY: the contract is the same, and the processor has AVX2.
                return unsafe { avx2::<PACK $(, $P)?>($($arg),*) };
            }
            // SAFETY: the contract is the same.
            unsafe { portable::<PACK $(, $P)?>($($arg),*) }
        }
    };
}

/// Asks for the cache line of any address, mapped or not.
#[inline(always)]
fn prefetch(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}

/// The source and the destination.
#[inline(always)]
pub(crate) fn direct<const PACK: bool, T>(memory: T, packed: T) -> (T, T) {
    if PACK { (memory, packed) } else { (packed, memory) }
}

/// # Safety
/// `N` bytes from `offset` on are readable at `from` and writable at `to`.
#[inline(always)]
pub(crate) unsafe fn exactly<const N: usize>((from, to): (*mut u8, *mut u8), offset: usize) {
    // SAFETY: the caller vouches for the bytes, and the type needs no alignment.
    unsafe {
        to.add(offset)
            .cast::<MaybeUninit<[u8; N]>>()
            .write(from.add(offset).cast::<MaybeUninit<[u8; N]>>().read())
    }
}

/// Copies `len` bytes, from `N` to `2 * N`, as two moves that may overlap.
#[inline(always)]
unsafe fn both_ends<const N: usize>(ends: (*mut u8, *mut u8), len: usize) {
    // SAFETY: both moves lie within the `len` bytes that the caller vouches for.
    unsafe {
        exactly::<N>(ends, 0);
        exactly::<N>(ends, len - N);
    }
}

/// Copies more than 64 bytes, with aligned stores between the ends.
#[inline(always)]
unsafe fn long(ends: (*mut u8, *mut u8), len: usize) {
    // SAFETY: every move lies within the `len` bytes that the caller vouches for.
    unsafe {
        if len >= LIBRARY_COPY {
            return ends.0.copy_to(ends.1, len);
        }
        exactly::<32>(ends, 0);
        let mut done = 32 - ends.1.addr() % 32;
        while done + 64 < len {
            exactly::<32>(ends, done);
            exactly::<32>(ends, done + 32);
            done += 64;
        }
        exactly::<32>(ends, len - 64);
        exactly::<32>(ends, len - 32);
    }
}

/// Copies any number of bytes that the caller vouches for.
#[inline(always)]
unsafe fn any(ends: (*mut u8, *mut u8), len: usize) {
    // SAFETY: each arm is for the lengths that it matches.
    unsafe {
        match len {
            65.. => long(ends, len),
            32.. => both_ends::<32>(ends, len),
            16.. => both_ends::<16>(ends, len),
            8.. => both_ends::<8>(ends, len),
            4.. => both_ends::<4>(ends, len),
            2.. => both_ends::<2>(ends, len),
            1 => exactly::<1>(ends, 0),
            0 => {}
        }
    }
}

/// Moves blocks of `N` bytes that are adjacent when packed. Four at a time keeps the loop's own
/// work small.
#[inline(always)]
unsafe fn dense<const PACK: bool, const N: usize>(
    places: impl Places,
    count: usize,
    packed: *mut u8,
) {
    let packed = packed.cast::<MaybeUninit<[u8; N]>>();
    // SAFETY: the caller vouches for `count` blocks on both sides, and the type needs no alignment.
    unsafe {
        let ends = |memory: *mut u8, i: usize| direct::<PACK, _>(memory.cast(), packed.add(i));
        for i in (0..count / 4).map(|i| i * 4) {
            let ([a, b], [c, d]) = (places.pair(i), places.pair(i + 2));
            #[cfg(target_arch = "x86_64")]
            if PACK && N == 8 {
                use std::arch::x86_64::{
                    _mm_loadl_epi64 as load, _mm_storeu_si128, _mm_unpacklo_epi64,
                };
                let low = _mm_unpacklo_epi64(load(a.cast()), load(b.cast()));
                let high = _mm_unpacklo_epi64(load(c.cast()), load(d.cast()));
                _mm_storeu_si128(packed.add(i).cast(), low);
                _mm_storeu_si128(packed.add(i + 2).cast(), high);
                continue;
            }
            let [a, b, c, d] = [ends(a, i), ends(b, i + 1), ends(c, i + 2), ends(d, i + 3)];
            (*a.1, *b.1, *c.1, *d.1) = (*a.0, *b.0, *c.0, *d.0);
        }
        for i in count / 4 * 4..count {
            let (from, to) = ends(places.at(i), i);
            *to = *from;
        }
    }
}

multiversion! {
    /// Moves `len` adjacent bytes.
    ///
    /// # Safety
    /// The source is readable and the destination writable.
    fn bytes<PACK>(memory: *mut u8, packed: *mut u8, len: usize) {
        // SAFETY: the caller vouches for both.
        unsafe { any(direct::<PACK, _>(memory, packed), len) }
    }
}

multiversion! {
    /// Moves whole runs; `packed` is where a run with `start` 0 would go.
    ///
    /// # Safety
    /// As for [`bytes`], for each run.
    fn runs<PACK>(memory: *mut u8, runs: &[Run], packed: *mut u8) {
        for run in runs {
            let (memory, packed) = (memory.wrapping_offset(run.offset), packed.wrapping_add(run.start));
            // SAFETY: the caller vouches for both.
            unsafe { any(direct::<PACK, _>(memory, packed), run.len) }
        }
    }
}

multiversion! {
    /// Moves `count` blocks of `len > 0` bytes, which are `step` apart when packed.
    ///
    /// # Safety
    /// As for [`bytes`], for each block.
    fn blocks<PACK, P>(places: P, count: usize, len: usize, packed: *mut u8, step: usize) {
        let far = places.stride().filter(|stride| stride.unsigned_abs() >= FAR_APART.max(2 * len));
        let ahead = far.filter(|_| count > AHEAD).map(|stride| stride.wrapping_mul(AHEAD as isize));
        let adjacent = step == len && ahead.is_none();
        macro_rules! each {
            ($copy:expr, $argument:expr) => {{
                let (mut done, mut packed) = (0, packed);
                while done + 2 <= count {
                    let [first, second] = places.pair(done);
                    if let Some(ahead) = ahead {
                        prefetch(first.wrapping_offset(ahead));
                        prefetch(second.wrapping_offset(ahead));
                    }
                    $copy(direct::<PACK, _>(first, packed), $argument);
                    $copy(direct::<PACK, _>(second, packed.add(step)), $argument);
                    (done, packed) = (done + 2, packed.wrapping_add(2 * step));
                }
                if done < count {
                    $copy(direct::<PACK, _>(places.at(done), packed), $argument);
                }
            }};
        }
        // SAFETY: each arm is for the lengths that it matches.
        unsafe {
            match len {
                1 if adjacent => dense::<PACK, 1>(places, count, packed),
                2 if adjacent => dense::<PACK, 2>(places, count, packed),
                4 if adjacent => dense::<PACK, 4>(places, count, packed),
                8 if adjacent => dense::<PACK, 8>(places, count, packed),
                1 => each!(exactly::<1>, 0),
                4 => each!(exactly::<4>, 0),
                8 => each!(exactly::<8>, 0),
                16 => each!(exactly::<16>, 0),
                32 => each!(exactly::<32>, 0),
                ..4 => each!(both_ends::<2>, len),
                5..8 => each!(both_ends::<4>, len),
                9..16 => each!(both_ends::<8>, len),
                17..32 => each!(both_ends::<16>, len),
                33..=64 => each!(both_ends::<32>, len),
                65.. => each!(long, len),
            }
        }
    }
}
