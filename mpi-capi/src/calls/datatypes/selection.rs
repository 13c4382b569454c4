//! Finds the predefined datatype that fits a description.

use core::ffi::c_int;

use mpi_adi::{Result, error};
use mpi_dataloop::{Class, Datatype, Kind, Predefined};

use crate::{abi, edge};

fn given(minimum: c_int) -> Option<i32> {
    (minimum != abi::MPI_UNDEFINED).then_some(minimum)
}

pub fn type_create_f90_integer(range: c_int) -> Result<abi::Datatype> {
    edge::kind_handle(Kind::Integer { range })
}

pub fn type_create_f90_real(precision: c_int, range: c_int) -> Result<abi::Datatype> {
    edge::kind_handle(Kind::Real { precision: given(precision), range: given(range) })
}

pub fn type_create_f90_complex(precision: c_int, range: c_int) -> Result<abi::Datatype> {
    edge::kind_handle(Kind::Complex { precision: given(precision), range: given(range) })
}

pub fn type_match_size(typeclass: c_int, size: usize) -> Result<abi::Datatype> {
    use Predefined::*;
    let (class, sized): (_, &[_]) = match typeclass {
        abi::MPI_TYPECLASS_INTEGER => {
            ("integer", &[Integer1, Integer2, Integer4, Integer8, Integer16])
        }
        abi::MPI_TYPECLASS_REAL => ("real", &[Real2, Real4, Real8, Real16]),
        abi::MPI_TYPECLASS_COMPLEX => ("complex", &[Complex4, Complex8, Complex16, Complex32]),
        #[cfg(feature = "standard-abi")]
        abi::MPIX_TYPECLASS_LOGICAL => {
            ("logical", &[Logical1, Logical2, Logical4, Logical8, Logical16])
        }
        _ => return Err(error!(Arg, "{typeclass} is not a type class")),
    };
    let found = sized.iter().find(|named| named.size() == size);
    Ok(abi::datatype_handle(*found.ok_or_else(|| error!(Arg, "no {class} type has {size} bytes"))?))
}

/// The named pair types are the only ones that `MPI_MINLOC` and `MPI_MAXLOC` take.
pub fn type_get_value_index(value: &Datatype, index: &Datatype) -> Result<abi::Datatype> {
    let class = value.named().zip(index.named()).map(|(value, index)| Class::Pair(value, index));
    let pair = Predefined::ALL.into_iter().find(|pair| Some(pair.class()) == class);
    Ok(pair.map_or(abi::MPI_DATATYPE_NULL, abi::datatype_handle))
}
