//! The names by which a kernel is chosen.

/// A predefined operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Op {
    /// The greater operand.
    Max,
    /// The lesser operand.
    Min,
    /// The sum; integers wrap.
    Sum,
    /// The product; integers wrap.
    Prod,
    /// 1 if neither operand is zero, else 0.
    LogicalAnd,
    /// 0 if both operands are zero, else 1.
    LogicalOr,
    /// 1 if exactly one operand is zero, else 0.
    LogicalXor,
    /// Bitwise and.
    BitAnd,
    /// Bitwise or.
    BitOr,
    /// Bitwise exclusive or.
    BitXor,
    /// The greater value, with the least index that has it.
    MaxLoc,
    /// The lesser value, with the least index that has it.
    MinLoc,
    /// The left operand, which is the origin's in one-sided communication.
    Replace,
    /// The right operand, which is the target's in one-sided communication.
    NoOp,
}

impl Op {
    /// Every operation, each at the index of its discriminant.
    pub const ALL: [Op; 14] = {
        use Op::*;
        [
            Max, Min, Sum, Prod, LogicalAnd, LogicalOr, LogicalXor, BitAnd, BitOr, BitXor, MaxLoc,
            MinLoc, Replace, NoOp,
        ]
    };

    /// The standard's name, such as `MPI_SUM`.
    pub const fn name(self) -> &'static str {
        match self {
            Op::Max => "MPI_MAX",
            Op::Min => "MPI_MIN",
            Op::Sum => "MPI_SUM",
            Op::Prod => "MPI_PROD",
            Op::LogicalAnd => "MPI_LAND",
            Op::LogicalOr => "MPI_LOR",
            Op::LogicalXor => "MPI_LXOR",
            Op::BitAnd => "MPI_BAND",
            Op::BitOr => "MPI_BOR",
            Op::BitXor => "MPI_BXOR",
            Op::MaxLoc => "MPI_MAXLOC",
            Op::MinLoc => "MPI_MINLOC",
            Op::Replace => "MPI_REPLACE",
            Op::NoOp => "MPI_NO_OP",
        }
    }
}

macro_rules! elements {
    ($($name:ident $size:literal $packed:literal $doc:literal,)*) => {
        /// What one operand is, to the machine.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum Element {
            $(#[doc = $doc] $name,)*
        }

        impl Element {
            /// Every kind, each at the index of its discriminant.
            pub const ALL: &[Element] = &[$(Element::$name),*];

            /// Bytes from one element of a C array to the next.
            pub const fn size(self) -> usize {
                match self { $(Element::$name => $size,)* }
            }

            /// Bytes in one element without the padding of a pair.
            pub const fn packed_size(self) -> usize {
                match self { $(Element::$name => $packed,)* }
            }
        }
    };
}

elements! {
    I8 1 1 "`int8_t`",
    I16 2 2 "`int16_t`",
    I32 4 4 "`int32_t`",
    I64 8 8 "`int64_t`",
    I128 16 16 "`INTEGER*16`",
    U8 1 1 "`uint8_t`",
    U16 2 2 "`uint16_t`",
    U32 4 4 "`uint32_t`",
    U64 8 8 "`uint64_t`",
    F16 2 2 "IEEE binary16",
    Bf16 2 2 "bfloat16",
    F32 4 4 "`float`",
    F64 8 8 "`double`",
    F128 16 16 "IEEE binary128",
    LongDouble 16 16 "`long double`",
    ComplexF16 4 4 "A complex number of two binary16",
    ComplexF32 8 8 "`float _Complex`",
    ComplexF64 16 16 "`double _Complex`",
    ComplexF128 32 32 "A complex number of two binary128",
    ComplexLongDouble 32 32 "`long double _Complex`",
    Logical8 1 1 "`bool` or `LOGICAL*1`",
    Logical16 2 2 "`LOGICAL*2`",
    Logical32 4 4 "`LOGICAL*4`",
    Logical64 8 8 "`LOGICAL*8`",
    Logical128 16 16 "`LOGICAL*16`",
    Byte 1 1 "Eight bits that are not a number",
    ShortInt 8 6 "`struct { short; int; }`",
    IntInt 8 8 "`struct { int; int; }`",
    LongInt 16 12 "`struct { long; int; }`",
    FloatInt 8 8 "`struct { float; int; }`",
    DoubleInt 16 12 "`struct { double; int; }`",
    LongDoubleInt 32 20 "`struct { long double; int; }`",
    FloatFloat 8 8 "Two `REAL`s",
    DoubleDouble 16 16 "Two `DOUBLE PRECISION`s",
}
