//! Transposes a matrix in tiles, so that each cache line is visited once on each side.

use crate::kernel::{LINE, Places, Strided, exactly};

/// Rows and columns in a tile. A cache holds this many lines even if all fall into one set.
const TILE: usize = 8;

/// Columns of tiles that are crossed diagonally: few enough for their pages to stay in the TLB.
const BAND: usize = 4;
/// A larger matrix comes from memory, which is fastest in straight streams.
const CACHED: usize = 4 << 20;

/// Whether [`transpose`] takes elements of `len` bytes.
pub(crate) fn is_tiled(len: usize) -> bool {
    matches!(len, 1 | 2 | 4 | 8 | 16)
}

/// Copies element `c` of row `r` of `from` to element `r` of row `c` of `to`. The elements of a
/// row are adjacent and have `len` bytes.
///
/// # Safety
/// [`is_tiled`] holds, `from` is readable and `to` is writable.
pub(crate) unsafe fn transpose(from: Strided, to: Strided, len: usize, shape: (usize, usize)) {
    // SAFETY: the caller vouches for the matrices, and each tile is for the length matched.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if matches!(len, 4 | 8) && shape.0.min(shape.1) >= TILE && is_x86_feature_detected!("avx2")
        {
            return avx2::transpose(from, to, len, shape);
        }
        match len {
            1 => portable::<1>(from, to, shape),
            2 => portable::<2>(from, to, shape),
            4 => portable::<4>(from, to, shape),
            8 => portable::<8>(from, to, shape),
            _ => portable::<16>(from, to, shape),
        }
    }
}

/// A matrix too thin for a tile is one strip, crossed the short way.
unsafe fn portable<const N: usize>(from: Strided, to: Strided, (rows, columns): (usize, usize)) {
    // SAFETY: only elements of the matrices are named, which the caller vouches for.
    let copy = |from: Strided, to: Strided, row: usize, column: usize| unsafe {
        exactly::<N>((from.at(row).add(column * N), to.at(column).add(row * N)), 0);
    };
    let by_columns = |from, to, rows: usize, columns: usize| {
        (0..columns).for_each(|column| (0..rows).for_each(|row| copy(from, to, row, column)));
    };
    if rows < TILE {
        by_columns(from, to, rows, columns);
    } else if columns < TILE {
        (0..rows).for_each(|row| (0..columns).for_each(|column| copy(from, to, row, column)));
    } else {
        tiles::<N>(from, to, (rows, columns), |from, to, _| by_columns(from, to, TILE, TILE));
    }
}

/// Where tiles start along rows of `count` elements. A tile that would stick out is moved back
/// over its neighbour, and so is the second if that puts all the others on line boundaries.
#[derive(Clone, Copy)]
struct Starts {
    count: usize,
    back: usize,
    /// The tiles between the first and the last have their cache lines to themselves.
    whole_lines: bool,
}

impl Starts {
    #[inline(always)]
    fn new<const N: usize>(rows: Strided, count: usize) -> Self {
        let alike = rows.1 % LINE as isize == 0 && count >= 4 * TILE;
        let back = if alike { rows.0.addr() / N % TILE } else { 0 };
        let whole_lines = alike && N * TILE >= LINE && rows.0.addr().is_multiple_of(N);
        Self { count, back, whole_lines }
    }

    #[inline(always)]
    fn tiles(self) -> usize {
        (self.count + self.back).div_ceil(TILE)
    }

    #[inline(always)]
    fn at(self, tile: usize) -> usize {
        (tile * TILE).saturating_sub(self.back).min(self.count - TILE)
    }
}

/// Visits the tiles along the rows of `to`, so that the stores form a few streams and neighbours
/// share their lines. Where they share none it goes diagonally, because with rows a power of two
/// apart a whole column falls into one set of the cache. `tile` is told whether it goes straight.
#[inline(always)]
fn tiles<const N: usize>(
    from: Strided,
    to: Strided,
    (rows, columns): (usize, usize),
    tile: impl Fn(Strided, Strided, bool),
) {
    let (across, down) = (Starts::new::<N>(from, columns), Starts::new::<N>(to, rows));
    let straight = !(across.whole_lines && down.whole_lines) || rows * columns * N > CACHED;
    let width = if straight { 1 } else { BAND };
    for first in (0..across.tiles()).step_by(width) {
        let end = across.tiles().min(first + width);
        for mut next in first..end {
            for row in (0..down.tiles()).map(|tile| down.at(tile)) {
                let column = across.at(next);
                let (from, to) =
                    (from.from(row, (column * N) as isize), to.from(column, (row * N) as isize));
                tile(from, to, straight);
                next = if next + 1 < end { next + 1 } else { first };
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::arch::x86_64::*;

    use super::{LINE, Places, Strided, TILE, tiles};

    #[target_feature(enable = "avx2")]
    pub(super) unsafe fn transpose(from: Strided, to: Strided, len: usize, shape: (usize, usize)) {
        // SAFETY: the caller vouches for the matrices, and so for every tile.
        unsafe {
            if len == 4 {
                tiles::<4>(from, to, shape, |from, to, _| tile_of_4(from, to));
            } else {
                tiles::<8>(from, to, shape, |from, to, straight| tile_of_8(from, to, straight));
            }
        }
    }

    /// Sixteen bytes from each of two rows.
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn halves(from: Strided, low: usize, high: usize) -> __m256i {
        // SAFETY: the caller vouches for the bytes.
        unsafe { _mm256_loadu2_m128i(from.at(high).cast(), from.at(low).cast()) }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn tile_of_8(from: Strided, to: Strided, prefetches: bool) {
        // SAFETY: every load and store is within the tile; a prefetch may name any address.
        unsafe {
            if prefetches {
                for row in 0..TILE {
                    _mm_prefetch::<_MM_HINT_T1>(from.at(row).wrapping_add(2 * LINE - 8).cast());
                }
            }
            for column in [0, 2, 4, 6] {
                let from = from.from(0, column as isize * 8);
                let (a, b) = (halves(from, 0, 2), halves(from, 1, 3));
                let (c, d) = (halves(from, 4, 6), halves(from, 5, 7));
                let (even, odd) = (to.at(column).cast(), to.at(column + 1).cast());
                _mm256_storeu_si256(even, _mm256_unpacklo_epi64(a, b));
                _mm256_storeu_si256(even.add(1), _mm256_unpacklo_epi64(c, d));
                _mm256_storeu_si256(odd, _mm256_unpackhi_epi64(a, b));
                _mm256_storeu_si256(odd.add(1), _mm256_unpackhi_epi64(c, d));
            }
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn tile_of_4(from: Strided, to: Strided) {
        // SAFETY: every load and store is within the tile.
        unsafe {
            for column in [0, 4] {
                let (from, to) = (from.from(0, column as isize * 4), to.from(column, 0));
                let (a, b) = (halves(from, 0, 4), halves(from, 1, 5));
                let (c, d) = (halves(from, 2, 6), halves(from, 3, 7));
                let low = (_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d));
                let high = (_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d));
                _mm256_storeu_si256(to.at(0).cast(), _mm256_unpacklo_epi64(low.0, low.1));
                _mm256_storeu_si256(to.at(1).cast(), _mm256_unpackhi_epi64(low.0, low.1));
                _mm256_storeu_si256(to.at(2).cast(), _mm256_unpacklo_epi64(high.0, high.1));
                _mm256_storeu_si256(to.at(3).cast(), _mm256_unpackhi_epi64(high.0, high.1));
            }
        }
    }
}
