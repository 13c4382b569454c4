//! The sequence of basic types in a datatype, wherever they lie.

use std::fmt;

use crate::{Class, Constructor, Datatype, Predefined};

/// A 64-bit digest of a sequence of basic types, the same however the type was constructed.
///
/// Sender and receiver of a message agree on it in a correct program. A sequence with `MPI_PACKED`
/// or `MPI_BYTE` in it is [`UNTYPED`](Self::UNTYPED), since programs use those to carry anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Signature(
    /// With the top bit, a hash. Without, a count of elements above a byte that names their type.
    u64,
);

impl Signature {
    /// Matches every signature.
    pub const UNTYPED: Self = Self(u64::MAX);
    const EMPTY: Self = Self(0);
    const MIXED: u64 = 1 << 63;

    #[inline]
    fn uniform(basic: Predefined, count: usize) -> Self {
        if basic.class() == Class::Bytes {
            return Self::UNTYPED;
        }
        Self(((count as u64) << 8 | code(basic)) & !Self::MIXED)
    }

    /// Whether data with one signature may be received with the other.
    #[inline]
    pub fn matches(self, other: Self) -> bool {
        self == other || self == Self::UNTYPED || other == Self::UNTYPED
    }

    /// The one basic type of a sequence that has only one.
    pub fn element(self) -> Option<Predefined> {
        let basic = Predefined::ALL.get(usize::from(self.0 as u8).wrapping_sub(1));
        basic.copied().filter(|_| self.0 < Self::MIXED)
    }

    /// The form to send to another process that runs this version of the crate.
    pub const fn to_bits(self) -> u64 {
        self.0
    }

    /// The inverse of [`to_bits`](Self::to_bits).
    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (*self, self.element()) {
            (Self::EMPTY, _) => f.write_str("no data"),
            (Self::UNTYPED, _) => f.write_str("untyped bytes"),
            (_, Some(basic)) => {
                write!(f, "{} x {}", self.0 >> 8, basic.name())
            }
            _ => write!(f, "mixed types with signature {:016x}", self.0),
        }
    }
}

fn code(basic: Predefined) -> u64 {
    basic as u64 + 1
}

/// Digests of a sequence of basic types that follow from those of its parts.
#[derive(Clone, Copy)]
pub(crate) struct Typing {
    /// The codes of the types as the coefficients of a polynomial, at `BASE` modulo `PRIME`.
    hash: u64,
    /// `BASE` to the power of the length.
    power: u64,
    /// A bit for each type that occurs.
    types: u128,
    /// Never more than twice the size in memory; saturates.
    pub external32_size: usize,
}

const PRIME: u64 = (1 << 61) - 1;
const BASE: u64 = 0x0b4e_1f3a_97c5_62d9;
const _: () = assert!(Predefined::ALL.len() <= u128::BITS as usize);

fn multiply_add(a: u64, b: u64, c: u64) -> u64 {
    let wide = u128::from(a) * u128::from(b) + u128::from(c);
    let folded = (wide as u64 & PRIME) + (wide >> 61) as u64;
    if folded >= PRIME { folded - PRIME } else { folded }
}

impl Typing {
    const EMPTY: Self = Self { hash: 0, power: 1, types: 0, external32_size: 0 };

    pub fn of(datatype: &Datatype) -> Self {
        if let Some(basic) = datatype.basic() {
            let external32_size = basic.external32_size();
            return Self {
                hash: code(basic),
                power: BASE,
                types: 1 << basic as u8,
                external32_size,
            };
        }
        let mut all = Self::EMPTY;
        for (count, part) in datatype.parts() {
            all = all.then(part.typing().repeat(count));
        }
        all
    }

    fn then(self, next: Self) -> Self {
        Self {
            hash: multiply_add(self.hash, next.power, next.hash),
            power: multiply_add(self.power, next.power, 0),
            types: self.types | next.types,
            external32_size: self.external32_size.saturating_add(next.external32_size),
        }
    }

    fn repeat(mut self, mut count: usize) -> Self {
        let mut all = Self::EMPTY;
        while count > 0 {
            if count & 1 == 1 {
                all = all.then(self);
            }
            (self, count) = (self.then(self), count >> 1);
        }
        all
    }

    /// The one basic type in the sequence.
    pub fn uniform(&self) -> Option<Predefined> {
        self.types.is_power_of_two().then(|| Predefined::ALL[self.types.ilog2() as usize])
    }
}

impl Datatype {
    /// The type of the only element of a predefined type or Fortran kind that is not a pair.
    fn basic(&self) -> Option<Predefined> {
        self.element().filter(|_| self.is_predefined() && self.elements() == 1)
    }

    /// Counts of older types that have the same signature, leaving out those without data.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (usize, &Datatype)> {
        let mut fields = [].iter();
        let mut few = [None; 2];
        match self.constructor() {
            Constructor::Struct { fields: all } => fields = all.iter(),
            Constructor::Named(named) => {
                if let Class::Pair(value, index) = named.class() {
                    few = [value, index].map(|half| Some((1, Self::predefined(half))));
                }
            }
            other => {
                few[0] = other.datatypes().next().map(|of| (self.size() / of.size().max(1), of));
            }
        }
        let parts = few.into_iter().flatten().chain(fields.map(|field| (field.length, &field.of)));
        parts.filter(|&(count, of)| count > 0 && of.size() > 0)
    }

    /// Visits counts of whole types that make up a prefix of any number of items. The prefix has
    /// `length` by `measure`; returns by how much it reaches into the next basic element.
    fn visit_prefix(
        &self,
        mut length: usize,
        measure: impl Fn(&Self) -> usize,
        mut visit: impl FnMut(usize, &Self),
    ) -> usize {
        if self.size() == 0 {
            return length;
        }
        let mut take = |at_most: usize, of: &Self, length: &mut usize| {
            let count = at_most.min(*length / measure(of));
            visit(count, of);
            *length -= count * measure(of);
            count
        };
        take(usize::MAX, self, &mut length);
        let mut cut = self;
        while length > 0
            && let Some(part) = cut.parts().find(|&(n, of)| take(n, of, &mut length) < n)
        {
            cut = part.1;
        }
        length
    }

    /// Basic elements in one item; a pair type has two.
    #[inline]
    pub fn elements(&self) -> usize {
        self.summary().elements
    }

    /// Basic elements in the first `bytes` packed bytes of any number of items, or `None` if
    /// those end inside an element.
    pub fn elements_in(&self, bytes: usize) -> Option<usize> {
        let mut elements = 0;
        let rest = self.visit_prefix(bytes, Self::size, |n, of| elements += n * of.elements());
        (rest == 0).then_some(elements)
    }

    /// Packed bytes in the first `elements` basic elements of any number of items, or `None` if
    /// there are not so many or the size overflows.
    pub fn size_of_elements(&self, elements: usize) -> Option<usize> {
        let mut bytes = Some(0usize);
        let rest = self.visit_prefix(elements, Self::elements, |n, of| {
            bytes = bytes.and_then(|bytes| bytes.checked_add(n.checked_mul(of.size())?));
        });
        bytes.filter(|_| rest == 0)
    }

    /// The signature of `count` items.
    #[inline]
    pub fn signature(&self, count: usize) -> Signature {
        match self.element() {
            Some(basic) if count > 0 && !matches!(basic.class(), Class::Pair(..)) => {
                Signature::uniform(basic, count.saturating_mul(self.elements()))
            }
            _ => self.signature_of_prefix(count.saturating_mul(self.size())),
        }
    }

    /// The signature of the first `bytes` packed bytes of any number of items, which is what a
    /// receiver compares with the sender's. If they end inside an element, no whole items have it.
    pub fn signature_of_prefix(&self, bytes: usize) -> Signature {
        let mut all = Typing::EMPTY;
        let rest =
            self.visit_prefix(bytes, Self::size, |n, of| all = all.then(of.typing().repeat(n)));
        let untyped = 1 << Predefined::Byte as u8 | 1 << Predefined::Packed as u8;
        match all.uniform() {
            _ if bytes == 0 => Signature::EMPTY,
            _ if all.types & untyped != 0 => Signature::UNTYPED,
            Some(basic) if rest == 0 => Signature::uniform(basic, bytes / basic.size()),
            _ => Signature(Signature::MIXED | u64::from(rest > 0) << 61 | all.hash),
        }
    }
}
