//! The portable representation: big-endian, with sizes that the standard fixes.

use std::mem::MaybeUninit;

use crate::{Class, Datatype, Error, Predefined};

/// Bytes of native data that are converted at a time.
const STAGE: usize = 4096;

/// Whether `long double` is the 80-bit format of the x87 rather than IEEE quadruple precision.
const X87: bool = cfg!(target_arch = "x86_64");

/// One number of an element, of which a complex type has two.
#[derive(Clone, Copy)]
struct Scalar {
    native: usize,
    external: usize,
    signed: bool,
    x87: bool,
}

impl Scalar {
    fn of(basic: Predefined) -> Self {
        use Predefined::{CLongDoubleComplex, CxxLongDoubleComplex, LongDouble};
        let numbers = if basic.class() == Class::Complex { 2 } else { 1 };
        Self {
            native: basic.size() / numbers,
            external: basic.external32_size() / numbers,
            signed: basic.class() == Class::Signed,
            x87: X87 && matches!(basic, LongDouble | CLongDoubleComplex | CxxLongDoubleComplex),
        }
    }

    /// Converts numbers in either direction. A narrower integer keeps the low bytes.
    fn convert<const EXPORT: bool>(self, from: &[u8], to: &mut [u8]) {
        match (self.native, self.external) {
            (1, 1) => return to.copy_from_slice(from),
            (2, 2) => return to_big_endian::<2>(from, to),
            (4, 4) => return to_big_endian::<4>(from, to),
            (8, 8) => return to_big_endian::<8>(from, to),
            _ => {}
        }
        let (from_size, to_size) =
            if EXPORT { (self.native, self.external) } else { (self.external, self.native) };
        let little = cfg!(target_endian = "little");
        for (from, to) in from.chunks_exact(from_size).zip(to.chunks_exact_mut(to_size)) {
            let mut bytes = [0; 16];
            bytes[..from_size].copy_from_slice(from);
            if EXPORT && little {
                bytes[..from_size].reverse();
            }
            let (high, unused) = (u128::from_be_bytes(bytes), 128 - 8 * from_size);
            let value = match (self.x87, self.signed) {
                (true, _) if EXPORT => quad_from_x87(high),
                (true, _) => x87_from_quad(high),
                (false, true) => (high as i128 >> unused) as u128,
                (false, false) => high >> unused,
            };
            to.copy_from_slice(&value.to_be_bytes()[16 - to_size..]);
            if !EXPORT && little {
                to.reverse();
            }
        }
    }
}

fn to_big_endian<const N: usize>(from: &[u8], to: &mut [u8]) {
    for (from, to) in from.as_chunks::<N>().0.iter().zip(to.as_chunks_mut::<N>().0) {
        *to = *from;
        if cfg!(target_endian = "little") {
            to.reverse();
        }
    }
}

/// Both formats have a sign and the same 15-bit exponent. The x87 stores the leading bit and 63
/// more, and quadruple precision 112 more.
const EXTRA_BITS: u32 = 112 - 63;
const LEADING_BIT: u128 = 1 << 63;
const EXPONENT: u128 = 0x7fff;

fn quad_from_x87(bits: u128) -> u128 {
    (bits >> 64 & 0xffff) << 112 | (bits & (LEADING_BIT - 1)) << EXTRA_BITS
}

fn x87_from_quad(bits: u128) -> u128 {
    let (sign, magnitude) = (bits >> 127, bits << 1 >> 1);
    let kept = magnitude >> EXTRA_BITS;
    let rounded = if magnitude > EXPONENT << 112 {
        // A NaN stays one even if its payload was all in the bits lost.
        kept | LEADING_BIT >> 1
    } else {
        // To nearest, ties to even; a carry moves into the exponent.
        (magnitude + (1 << (EXTRA_BITS - 1)) - 1 + (kept & 1)) >> EXTRA_BITS
    };
    let exponent = rounded >> 63;
    let leading = if exponent == 0 { 0 } else { LEADING_BIT };
    sign << 79 | exponent << 64 | leading | rounded & (LEADING_BIT - 1)
}

/// Collects elements until they fill the stage, then hands them to `flush`.
struct Batch<F> {
    groups: Vec<(Predefined, usize)>,
    /// Where the groups start when packed natively, and their size.
    skip: usize,
    bytes: usize,
    flush: F,
}

impl<F: FnMut(&[(Predefined, usize)], usize, usize)> Batch<F> {
    fn run(datatype: &Datatype, count: usize, flush: F) {
        let mut batch = Self { groups: Vec::new(), skip: 0, bytes: 0, flush };
        if datatype.size() > 0 {
            batch.add(datatype, count);
            batch.flush();
        }
    }

    fn add(&mut self, datatype: &Datatype, count: usize) {
        let Some(basic) = datatype.typing().uniform() else {
            for _ in 0..count {
                for (count, part) in datatype.parts() {
                    self.add(part, count);
                }
            }
            return;
        };
        let mut left = count * datatype.elements();
        while left > 0 {
            let taken = left.min((STAGE - self.bytes) / basic.size());
            self.groups.push((basic, taken));
            self.bytes += taken * basic.size();
            left -= taken;
            if left > 0 {
                self.flush();
            }
        }
    }

    fn flush(&mut self) {
        (self.flush)(&self.groups, self.skip, self.bytes);
        self.skip += std::mem::take(&mut self.bytes);
        self.groups.clear();
    }
}

impl Datatype {
    /// Bytes that `count` items take in `external32`.
    pub fn external32_size(&self, count: usize) -> Result<usize, Error> {
        self.packed_size(count)?;
        self.typing().external32_size.checked_mul(count).ok_or(Error::Overflow)
    }

    fn external32_fits(&self, count: usize, len: usize) -> Result<usize, Error> {
        let needed = self.external32_size(count)?;
        if needed > len { Err(Error::Short { needed, len }) } else { Ok(needed) }
    }

    /// Writes `count` items at `base` to the start of `out` in `external32`; returns their size.
    ///
    /// # Safety
    /// The bytes of the items are readable and do not overlap `out`.
    pub unsafe fn pack_external32_raw(
        &self,
        base: *const u8,
        count: usize,
        mut out: &mut [u8],
    ) -> Result<usize, Error> {
        let size = self.external32_fits(count, out.len())?;
        let mut stage = [MaybeUninit::uninit(); STAGE];
        Batch::run(self, count, |groups, skip, bytes| {
            // SAFETY: the range is part of the items, and packing fills it.
            let mut native = unsafe {
                self.pack_raw(base, count, skip, &mut stage[..bytes]);
                stage[..bytes].assume_init_ref()
            };
            for &(basic, count) in groups {
                let from = native.split_off(..count * basic.size()).expect("staged");
                let to = out.split_off_mut(..count * basic.external32_size()).expect("it fits");
                Scalar::of(basic).convert::<true>(from, to);
            }
        });
        Ok(size)
    }

    /// Reads `count` items at `base` from `external32` at the start of `packed`; returns their size.
    ///
    /// # Safety
    /// The bytes of the items are writable and do not overlap `packed`.
    pub unsafe fn unpack_external32_raw(
        &self,
        base: *mut u8,
        count: usize,
        packed: &[u8],
    ) -> Result<usize, Error> {
        let size = self.external32_fits(count, packed.len())?;
        // SAFETY: the caller's promise.
        unsafe { self.unpack_external32_prefix_raw(base, count, packed) };
        Ok(size)
    }

    /// Reads as many whole elements of `count` items as `packed` has; returns their size in memory.
    ///
    /// # Safety
    /// As for [`unpack_external32_raw`](Self::unpack_external32_raw).
    pub unsafe fn unpack_external32_prefix_raw(
        &self,
        base: *mut u8,
        count: usize,
        mut packed: &[u8],
    ) -> usize {
        let (mut stage, mut stored) = ([0; STAGE], 0);
        Batch::run(self, count, |groups, _, _| {
            let mut filled = 0;
            for &(basic, wanted) in groups {
                let count = wanted.min(packed.len() / basic.external32_size());
                let (from, rest) = packed.split_at(count * basic.external32_size());
                Scalar::of(basic)
                    .convert::<false>(from, &mut stage[filled..][..count * basic.size()]);
                filled += count * basic.size();
                packed = if count < wanted { &[] } else { rest };
            }
            // SAFETY: the range is part of the items.
            unsafe { self.unpack_raw(base, count, stored, &stage[..filled]) };
            stored += filled;
        });
        stored
    }
}
