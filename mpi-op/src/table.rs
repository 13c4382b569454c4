//! Which loop serves each operation on each kind of element.
//!
//! Kinds share a loop wherever the bits of the result are the same: a signed sum is an unsigned
//! one, a complex sum is a real one, and a bitwise operation does not care about width.

use crate::complex::ComplexProd;
use crate::loops::{Loop, Rule, scalar, select, vector, widened};
use crate::real::{Extended, Quad};
use crate::{Element, Op, located};
use half::{bf16, f16};

macro_rules! rules {
    ($($rule:ident for $($type:ty),+ => |$a:ident, $b:ident| $result:expr;)*) => {$(
        struct $rule;
        $(impl Rule<$type> for $rule {
            #[inline(always)]
            fn apply($a: $type, $b: $type) -> $type {
                $result
            }
        })+
    )*};
}

rules! {
    WrappingSum for u8, u16, u32, u64, u128 => |a, b| a.wrapping_add(b);
    WrappingProd for u8, u16, u32, u64, u128 => |a, b| a.wrapping_mul(b);
    LogicalAnd for u8, u16, u32, u64, u128 => |a, b| ((a != 0) & (b != 0)).into();
    LogicalOr for u8, u16, u32, u64, u128 => |a, b| ((a | b) != 0).into();
    LogicalXor for u8, u16, u32, u64, u128 => |a, b| ((a != 0) ^ (b != 0)).into();
    BitAnd for u8 => |a, b| a & b;
    BitOr for u8 => |a, b| a | b;
    BitXor for u8 => |a, b| a ^ b;
    Sum for f32, f64, Quad, Extended => |a, b| a + b;
    Prod for f32, f64, Quad, Extended => |a, b| a * b;
}

/// The maximum if `MAX`, else the minimum; the left operand when neither is greater.
struct Extreme<const MAX: bool>;

impl<T: PartialOrd, const MAX: bool> Rule<T> for Extreme<MAX> {
    #[inline(always)]
    fn apply(left: T, right: T) -> T {
        let right_wins = if MAX { right > left } else { right < left };
        if right_wins { right } else { left }
    }
}

/// The vector loop that takes a cache line at a time.
macro_rules! by_line {
    ($type:ty, $rule:ty) => {
        vector::<$type, $rule, { 64 / size_of::<$type>() }>
    };
}

macro_rules! by_element {
    ($type:ty, $rule:ty) => {
        scalar::<$type, $rule>
    };
}

macro_rules! by_width {
    ($element:expr, $rule:ty) => {
        match $element.size() {
            1 => by_line!(u8, $rule),
            2 => by_line!(u16, $rule),
            4 => by_line!(u32, $rule),
            8 => by_line!(u64, $rule),
            _ => by_element!(u128, $rule),
        }
    };
}

const fn extreme<const MAX: bool>(element: Element) -> Option<Loop> {
    Some(match element {
        Element::I8 => by_line!(i8, Extreme<MAX>),
        Element::I16 => by_line!(i16, Extreme<MAX>),
        Element::I32 => by_line!(i32, Extreme<MAX>),
        Element::I64 => by_line!(i64, Extreme<MAX>),
        Element::I128 => by_element!(i128, Extreme<MAX>),
        Element::U8 => by_line!(u8, Extreme<MAX>),
        Element::U16 => by_line!(u16, Extreme<MAX>),
        Element::U32 => by_line!(u32, Extreme<MAX>),
        Element::U64 => by_line!(u64, Extreme<MAX>),
        Element::F16 => widened::<f16, f32, Extreme<MAX>>,
        Element::Bf16 => widened::<bf16, f32, Extreme<MAX>>,
        Element::F32 => by_line!(f32, Extreme<MAX>),
        Element::F64 => by_line!(f64, Extreme<MAX>),
        Element::F128 => by_element!(Quad, Extreme<MAX>),
        Element::LongDouble => by_element!(Extended, Extreme<MAX>),
        _ => return None,
    })
}

const fn choose(op: Op, element: Element, packed: bool) -> Option<Loop> {
    use Element::*;
    let integer = matches!(element, I8 | I16 | I32 | I64 | I128 | U8 | U16 | U32 | U64);
    let logical =
        integer || matches!(element, Logical8 | Logical16 | Logical32 | Logical64 | Logical128);
    let bits = integer || matches!(element, Byte);
    let unpadded = packed || element.size() == element.packed_size();
    Some(match (op, element) {
        (Op::Replace, _) if unpadded => select::<true>,
        (Op::NoOp, _) if unpadded => select::<false>,
        (_, ShortInt) => return located::find::<i16, i32>(op, packed),
        (_, IntInt) => return located::find::<i32, i32>(op, packed),
        (_, LongInt) => return located::find::<i64, i32>(op, packed),
        (_, FloatInt) => return located::find::<f32, i32>(op, packed),
        (_, DoubleInt) => return located::find::<f64, i32>(op, packed),
        (_, LongDoubleInt) => return located::find::<Extended, i32>(op, packed),
        (_, FloatFloat) => return located::find::<f32, f32>(op, packed),
        (_, DoubleDouble) => return located::find::<f64, f64>(op, packed),
        (Op::Max, _) => return extreme::<true>(element),
        (Op::Min, _) => return extreme::<false>(element),
        (Op::Sum, _) if integer => by_width!(element, WrappingSum),
        (Op::Sum, F16 | ComplexF16) => widened::<f16, f32, Sum>,
        (Op::Sum, Bf16) => widened::<bf16, f32, Sum>,
        (Op::Sum, F32 | ComplexF32) => by_line!(f32, Sum),
        (Op::Sum, F64 | ComplexF64) => by_line!(f64, Sum),
        (Op::Sum, F128 | ComplexF128) => by_element!(Quad, Sum),
        (Op::Sum, LongDouble | ComplexLongDouble) => by_element!(Extended, Sum),
        (Op::Prod, _) if integer => by_width!(element, WrappingProd),
        (Op::Prod, F16) => widened::<f16, f32, Prod>,
        (Op::Prod, Bf16) => widened::<bf16, f32, Prod>,
        (Op::Prod, F32) => by_line!(f32, Prod),
        (Op::Prod, F64) => by_line!(f64, Prod),
        (Op::Prod, F128) => by_element!(Quad, Prod),
        (Op::Prod, LongDouble) => by_element!(Extended, Prod),
        (Op::Prod, ComplexF16) => widened::<f16, [f32; 2], ComplexProd>,
        (Op::Prod, ComplexF32) => by_element!([f32; 2], ComplexProd),
        (Op::Prod, ComplexF64) => by_element!([f64; 2], ComplexProd),
        (Op::Prod, ComplexF128) => by_element!([Quad; 2], ComplexProd),
        (Op::Prod, ComplexLongDouble) => by_element!([Extended; 2], ComplexProd),
        (Op::LogicalAnd, _) if logical => by_width!(element, LogicalAnd),
        (Op::LogicalOr, _) if logical => by_width!(element, LogicalOr),
        (Op::LogicalXor, _) if logical => by_width!(element, LogicalXor),
        (Op::BitAnd, _) if bits => by_line!(u8, BitAnd),
        (Op::BitOr, _) if bits => by_line!(u8, BitOr),
        (Op::BitXor, _) if bits => by_line!(u8, BitXor),
        _ => return None,
    })
}

type Table = [[[Option<Loop>; 2]; Element::ALL.len()]; Op::ALL.len()];

static TABLE: Table = {
    let mut table: Table = [[[None; _]; _]; _];
    let mut i = 0;
    while i < Op::ALL.len() * Element::ALL.len() {
        let (op, element) = (Op::ALL[i % Op::ALL.len()], Element::ALL[i / Op::ALL.len()]);
        table[op as usize][element as usize] =
            [choose(op, element, false), choose(op, element, true)];
        i += 1;
    }
    table
};

/// The loop for `op` on `element`, if the standard defines one.
#[inline]
pub fn find(op: Op, element: Element, packed: bool) -> Option<Loop> {
    TABLE[op as usize][element as usize][usize::from(packed)]
}
