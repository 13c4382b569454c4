//! The named datatypes of MPI.

use std::ffi::c_long;

/// What the bytes of a predefined datatype mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A two's complement integer.
    Signed,
    /// An unsigned integer.
    Unsigned,
    /// A floating-point number.
    Real,
    /// Two floating-point numbers.
    Complex,
    /// A truth value.
    Logical,
    /// A character.
    Text,
    /// An uninterpreted byte.
    Bytes,
    /// A value and its index, laid out as a C structure.
    Pair(Predefined, Predefined),
    /// A bound marker, which holds no data.
    Marker,
}

macro_rules! predefined {
    ($($variant:ident = $name:literal, $size:expr, $external:literal, $class:expr;)*) => {
        /// A datatype that MPI names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[repr(u8)]
        pub enum Predefined {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl Predefined {
            /// Every variant, each at the index that `as usize` gives.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// The name in C, such as `MPI_INT`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Bytes of data, without a pair's padding.
            #[inline]
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => $size,)* }
            }

            /// Bytes in the `external32` representation.
            pub const fn external32_size(self) -> usize {
                match self { $(Self::$variant => $external,)* }
            }

            /// What the bytes mean.
            pub const fn class(self) -> Class {
                use Class::*;
                match self { $(Self::$variant => $class,)* }
            }
        }
    };
}

// The name, the size in memory, the size in external32 and the class.
predefined! {
    Char = "MPI_CHAR", 1, 1, Text;
    SignedChar = "MPI_SIGNED_CHAR", 1, 1, Signed;
    UnsignedChar = "MPI_UNSIGNED_CHAR", 1, 1, Unsigned;
    Wchar = "MPI_WCHAR", 4, 2, Text;
    Short = "MPI_SHORT", 2, 2, Signed;
    UnsignedShort = "MPI_UNSIGNED_SHORT", 2, 2, Unsigned;
    Int = "MPI_INT", 4, 4, Signed;
    Unsigned = "MPI_UNSIGNED", 4, 4, Unsigned;
    Long = "MPI_LONG", size_of::<c_long>(), 4, Signed;
    UnsignedLong = "MPI_UNSIGNED_LONG", size_of::<c_long>(), 4, Unsigned;
    LongLong = "MPI_LONG_LONG_INT", 8, 8, Signed;
    UnsignedLongLong = "MPI_UNSIGNED_LONG_LONG", 8, 8, Unsigned;
    Float = "MPI_FLOAT", 4, 4, Real;
    Double = "MPI_DOUBLE", 8, 8, Real;
    LongDouble = "MPI_LONG_DOUBLE", 16, 16, Real;
    Float16 = "MPIX_C_FLOAT16", 2, 2, Real;
    Bfloat16 = "MPIX_BFLOAT16", 2, 2, Real;
    Int8 = "MPI_INT8_T", 1, 1, Signed;
    Int16 = "MPI_INT16_T", 2, 2, Signed;
    Int32 = "MPI_INT32_T", 4, 4, Signed;
    Int64 = "MPI_INT64_T", 8, 8, Signed;
    Uint8 = "MPI_UINT8_T", 1, 1, Unsigned;
    Uint16 = "MPI_UINT16_T", 2, 2, Unsigned;
    Uint32 = "MPI_UINT32_T", 4, 4, Unsigned;
    Uint64 = "MPI_UINT64_T", 8, 8, Unsigned;
    CBool = "MPI_C_BOOL", 1, 1, Logical;
    CFloatComplex = "MPI_C_COMPLEX", 8, 8, Complex;
    CDoubleComplex = "MPI_C_DOUBLE_COMPLEX", 16, 16, Complex;
    CLongDoubleComplex = "MPI_C_LONG_DOUBLE_COMPLEX", 32, 32, Complex;
    CxxBool = "MPI_CXX_BOOL", 1, 1, Logical;
    CxxFloatComplex = "MPI_CXX_FLOAT_COMPLEX", 8, 8, Complex;
    CxxDoubleComplex = "MPI_CXX_DOUBLE_COMPLEX", 16, 16, Complex;
    CxxLongDoubleComplex = "MPI_CXX_LONG_DOUBLE_COMPLEX", 32, 32, Complex;
    Aint = "MPI_AINT", size_of::<isize>(), 8, Signed;
    Offset = "MPI_OFFSET", 8, 8, Signed;
    Count = "MPI_COUNT", 8, 8, Signed;
    Byte = "MPI_BYTE", 1, 1, Bytes;
    Packed = "MPI_PACKED", 1, 1, Bytes;
    Character = "MPI_CHARACTER", 1, 1, Text;
    Logical = "MPI_LOGICAL", 4, 4, Logical;
    Integer = "MPI_INTEGER", 4, 4, Signed;
    Real = "MPI_REAL", 4, 4, Real;
    DoublePrecision = "MPI_DOUBLE_PRECISION", 8, 8, Real;
    Complex = "MPI_COMPLEX", 8, 8, Complex;
    DoubleComplex = "MPI_DOUBLE_COMPLEX", 16, 16, Complex;
    Logical1 = "MPI_LOGICAL1", 1, 1, Logical;
    Logical2 = "MPI_LOGICAL2", 2, 2, Logical;
    Logical4 = "MPI_LOGICAL4", 4, 4, Logical;
    Logical8 = "MPI_LOGICAL8", 8, 8, Logical;
    Logical16 = "MPI_LOGICAL16", 16, 16, Logical;
    Integer1 = "MPI_INTEGER1", 1, 1, Signed;
    Integer2 = "MPI_INTEGER2", 2, 2, Signed;
    Integer4 = "MPI_INTEGER4", 4, 4, Signed;
    Integer8 = "MPI_INTEGER8", 8, 8, Signed;
    Integer16 = "MPI_INTEGER16", 16, 16, Signed;
    Real2 = "MPI_REAL2", 2, 2, Real;
    Real4 = "MPI_REAL4", 4, 4, Real;
    Real8 = "MPI_REAL8", 8, 8, Real;
    Real16 = "MPI_REAL16", 16, 16, Real;
    Complex4 = "MPI_COMPLEX4", 4, 4, Complex;
    Complex8 = "MPI_COMPLEX8", 8, 8, Complex;
    Complex16 = "MPI_COMPLEX16", 16, 16, Complex;
    Complex32 = "MPI_COMPLEX32", 32, 32, Complex;
    FloatInt = "MPI_FLOAT_INT", 8, 8, Pair(Self::Float, Self::Int);
    DoubleInt = "MPI_DOUBLE_INT", 12, 12, Pair(Self::Double, Self::Int);
    LongInt = "MPI_LONG_INT", size_of::<c_long>() + 4, 8, Pair(Self::Long, Self::Int);
    TwoInt = "MPI_2INT", 8, 8, Pair(Self::Int, Self::Int);
    ShortInt = "MPI_SHORT_INT", 6, 6, Pair(Self::Short, Self::Int);
    LongDoubleInt = "MPI_LONG_DOUBLE_INT", 20, 20, Pair(Self::LongDouble, Self::Int);
    TwoReal = "MPI_2REAL", 8, 8, Pair(Self::Real, Self::Real);
    TwoDoublePrecision = "MPI_2DOUBLE_PRECISION", 16, 16, Pair(Self::DoublePrecision, Self::DoublePrecision);
    TwoInteger = "MPI_2INTEGER", 8, 8, Pair(Self::Integer, Self::Integer);
    Lb = "MPI_LB", 0, 0, Marker;
    Ub = "MPI_UB", 0, 0, Marker;
}

impl Predefined {
    /// The alignment in bytes inside a C structure.
    pub const fn alignment(self) -> usize {
        match self.class() {
            Class::Marker => 1,
            Class::Complex => self.size() / 2,
            Class::Pair(value, index) if value.size() < index.size() => index.alignment(),
            Class::Pair(value, _) => value.alignment(),
            _ => self.size(),
        }
    }

    /// Bytes from one item of an array to the next, with a pair's padding.
    pub const fn extent(self) -> usize {
        self.size().next_multiple_of(self.alignment())
    }
}
