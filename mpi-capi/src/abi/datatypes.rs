//! Which handle stands for which predefined datatype.

use mpi_dataloop::Predefined;

use super::*;

/// The handle of a predefined datatype; null if this ABI has none for it.
pub const fn datatype_handle(named: Predefined) -> Datatype {
    match named {
        Predefined::Char => MPI_CHAR,
        Predefined::SignedChar => MPI_SIGNED_CHAR,
        Predefined::UnsignedChar => MPI_UNSIGNED_CHAR,
        Predefined::Wchar => MPI_WCHAR,
        Predefined::Short => MPI_SHORT,
        Predefined::UnsignedShort => MPI_UNSIGNED_SHORT,
        Predefined::Int => MPI_INT,
        Predefined::Unsigned => MPI_UNSIGNED,
        Predefined::Long => MPI_LONG,
        Predefined::UnsignedLong => MPI_UNSIGNED_LONG,
        Predefined::LongLong => MPI_LONG_LONG_INT,
        Predefined::UnsignedLongLong => MPI_UNSIGNED_LONG_LONG,
        Predefined::Float => MPI_FLOAT,
        Predefined::Double => MPI_DOUBLE,
        Predefined::LongDouble => MPI_LONG_DOUBLE,
        Predefined::Int8 => MPI_INT8_T,
        Predefined::Int16 => MPI_INT16_T,
        Predefined::Int32 => MPI_INT32_T,
        Predefined::Int64 => MPI_INT64_T,
        Predefined::Uint8 => MPI_UINT8_T,
        Predefined::Uint16 => MPI_UINT16_T,
        Predefined::Uint32 => MPI_UINT32_T,
        Predefined::Uint64 => MPI_UINT64_T,
        Predefined::CBool => MPI_C_BOOL,
        Predefined::CFloatComplex => MPI_C_FLOAT_COMPLEX,
        Predefined::CDoubleComplex => MPI_C_DOUBLE_COMPLEX,
        Predefined::CLongDoubleComplex => MPI_C_LONG_DOUBLE_COMPLEX,
        Predefined::CxxBool => MPI_CXX_BOOL,
        Predefined::CxxFloatComplex => MPI_CXX_FLOAT_COMPLEX,
        Predefined::CxxDoubleComplex => MPI_CXX_DOUBLE_COMPLEX,
        Predefined::CxxLongDoubleComplex => MPI_CXX_LONG_DOUBLE_COMPLEX,
        Predefined::Aint => MPI_AINT,
        Predefined::Offset => MPI_OFFSET,
        Predefined::Count => MPI_COUNT,
        Predefined::Byte => MPI_BYTE,
        Predefined::Packed => MPI_PACKED,
        Predefined::Character => MPI_CHARACTER,
        Predefined::Logical => MPI_LOGICAL,
        Predefined::Integer => MPI_INTEGER,
        Predefined::Real => MPI_REAL,
        Predefined::DoublePrecision => MPI_DOUBLE_PRECISION,
        Predefined::Complex => MPI_COMPLEX,
        Predefined::DoubleComplex => MPI_DOUBLE_COMPLEX,
        Predefined::Logical1 => MPI_LOGICAL1,
        Predefined::Logical2 => MPI_LOGICAL2,
        Predefined::Logical4 => MPI_LOGICAL4,
        Predefined::Logical8 => MPI_LOGICAL8,
        Predefined::Logical16 => MPI_LOGICAL16,
        Predefined::Integer1 => MPI_INTEGER1,
        Predefined::Integer2 => MPI_INTEGER2,
        Predefined::Integer4 => MPI_INTEGER4,
        Predefined::Integer8 => MPI_INTEGER8,
        Predefined::Integer16 => MPI_INTEGER16,
        Predefined::Real2 => MPI_REAL2,
        Predefined::Real4 => MPI_REAL4,
        Predefined::Real8 => MPI_REAL8,
        Predefined::Real16 => MPI_REAL16,
        Predefined::Complex4 => MPI_COMPLEX4,
        Predefined::Complex8 => MPI_COMPLEX8,
        Predefined::Complex16 => MPI_COMPLEX16,
        Predefined::Complex32 => MPI_COMPLEX32,
        Predefined::FloatInt => MPI_FLOAT_INT,
        Predefined::DoubleInt => MPI_DOUBLE_INT,
        Predefined::LongInt => MPI_LONG_INT,
        Predefined::TwoInt => MPI_2INT,
        Predefined::ShortInt => MPI_SHORT_INT,
        Predefined::LongDoubleInt => MPI_LONG_DOUBLE_INT,
        Predefined::TwoReal => MPI_2REAL,
        Predefined::TwoDoublePrecision => MPI_2DOUBLE_PRECISION,
        Predefined::TwoInteger => MPI_2INTEGER,
        #[cfg(not(feature = "standard-abi"))]
        Predefined::Float16 => MPIX_C_FLOAT16,
        #[cfg(not(feature = "standard-abi"))]
        Predefined::Bfloat16 => MPIX_BFLOAT16,
        #[cfg(not(feature = "standard-abi"))]
        Predefined::Lb => MPI_LB,
        #[cfg(not(feature = "standard-abi"))]
        Predefined::Ub => MPI_UB,
        #[cfg(feature = "standard-abi")]
        Predefined::Float16 | Predefined::Bfloat16 | Predefined::Lb | Predefined::Ub => {
            MPI_DATATYPE_NULL
        }
    }
}

/// The predefined datatype that a handle stands for.
#[inline]
pub fn predefined_datatype(handle: Datatype) -> Option<Predefined> {
    let dense = dense_datatype(handle).map(|(named, _)| named);
    dense
        .or_else(|| SPARSE.into_iter().find(|named| datatype_handle(*named) == handle))
        .filter(|_| handle != MPI_DATATYPE_NULL)
}

/// A predefined datatype whose arrays have no gaps, with its size, in one look-up.
#[inline(always)]
pub fn dense_datatype(handle: Datatype) -> Option<(Predefined, usize)> {
    let entry = &DENSE[handle.value() % DENSE.len()];
    (entry.handle as usize == handle.value()).then_some((entry.named, entry.size.into()))
}

/// Those that `DENSE` leaves out. The low bytes of their handles are not theirs alone.
const SPARSE: [Predefined; 5] = [
    Predefined::FloatInt,
    Predefined::DoubleInt,
    Predefined::LongInt,
    Predefined::ShortInt,
    Predefined::LongDoubleInt,
];

#[derive(Clone, Copy)]
struct Dense {
    handle: u32,
    named: Predefined,
    size: u8,
}

/// Indexed by a handle's low byte. A vacant entry has a handle with another low byte.
static DENSE: [Dense; 256] = {
    let mut table = [Dense { handle: 0, named: Predefined::Byte, size: 0 }; 256];
    table[0].handle = 1;
    let mut index = 0;
    while index < Predefined::ALL.len() {
        let named = Predefined::ALL[index];
        let handle = datatype_handle(named).bits();
        let dense = named.size() == named.extent() && !matches!(named, Predefined::FloatInt);
        if dense && handle != MPI_DATATYPE_NULL.bits() {
            table[handle as usize % 256] = Dense { handle, named, size: named.size() as u8 };
        }
        index += 1;
    }
    table
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_predefined_handle_leads_back_to_its_type() {
        for named in Predefined::ALL {
            let handle = datatype_handle(named);
            assert_eq!(predefined_datatype(handle), (handle != MPI_DATATYPE_NULL).then_some(named));
        }
        for bits in [0, 1, 256, MPI_INT.bits() ^ 0x100, u32::MAX] {
            assert_eq!(predefined_datatype(Datatype::from_bits(bits)), None);
        }
    }
}
