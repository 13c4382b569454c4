//! The objects that have attributes, from their duplication to their end.

use mpi_adi::{Result, error};
use mpi_attr::foreign::Owner;
use mpi_attr::{Handle, Kind, Value};
use mpi_dataloop::Predefined;
use mpi_handles::Storage;

use super::{environment, failed, refused};
use crate::abi::{self, Opaque};
use crate::calls::handles::to_int;
use crate::edge;
use crate::state::{AnyHandle, Attributes, COMMS, DATATYPES, PREDEFINED_TYPE_ATTRIBUTES, WINDOWS};

/// A type of handle that keyvals can be made for.
pub trait HasKeyvals: Opaque {
    const KIND: Kind;
}

impl HasKeyvals for abi::Comm {
    const KIND: Kind = Kind::Comm;
}

impl HasKeyvals for abi::Datatype {
    const KIND: Kind = Kind::Datatype;
}

impl HasKeyvals for abi::Win {
    const KIND: Kind = Kind::Win;
}

/// A type of handle whose objects have an attribute list.
pub trait HasAttributes: HasKeyvals {
    fn attributes(self) -> Result<&'static Attributes>;

    /// Keeps the list alive, in case a callback frees the object.
    fn hold(self) -> impl Sized;
}

impl HasAttributes for abi::Comm {
    #[inline(always)]
    fn attributes(self) -> Result<&'static Attributes> {
        Ok(&edge::comm(self)?.attributes)
    }

    fn hold(self) -> impl Sized {
        COMMS.acquire(self.pooled()).ok()
    }
}

impl HasAttributes for abi::Datatype {
    #[inline]
    fn attributes(self) -> Result<&'static Attributes> {
        match abi::predefined_datatype(self) {
            Some(named) => Ok(&PREDEFINED_TYPE_ATTRIBUTES[named as usize]),
            None => Ok(edge::derived_type(self)?.attributes()),
        }
    }

    fn hold(self) -> impl Sized {
        DATATYPES.acquire(self.pooled()).ok()
    }
}

impl HasAttributes for abi::Win {
    fn attributes(self) -> Result<&'static Attributes> {
        Ok(&edge::win(self)?.attributes)
    }

    fn hold(self) -> impl Sized {
        WINDOWS.acquire(self.pooled()).ok()
    }
}

/// A checked handle and its list.
#[derive(Clone, Copy)]
pub struct Object<H> {
    handle: H,
    list: &'static Attributes,
}

#[inline(always)]
pub fn object<H: HasAttributes>(handle: H) -> Result<Object<H>> {
    Ok(Object { handle, list: handle.attributes()? })
}

impl<H: HasAttributes> Object<H> {
    fn owner(self) -> Owner<AnyHandle> {
        Owner { c: AnyHandle::from_value(self.handle.value()), fortran: to_int(self.handle) }
    }

    #[inline(always)]
    pub(super) fn read<R>(self, key: Handle, view: impl Fn(&Value) -> R) -> Result<Option<R>> {
        match self.list.read(key, &view) {
            Ok(Some(found)) => Ok(Some(found)),
            Ok(None) => Self::unlisted(key).map(|value| value.map(view)),
            Err(cause) => Err(refused(cause)),
        }
    }

    /// Every communicator answers for the world's predefined attributes.
    #[cold]
    fn unlisted(key: Handle) -> Result<Option<&'static Value>> {
        if key.storage() != Storage::Builtin {
            return Ok(None);
        }
        match environment::value(key)? {
            Some(value) if H::KIND == Kind::Comm => Ok(value.as_ref()),
            _ => Err(error!(Keyval, "a {} has no predefined attribute {key}", H::KIND)),
        }
    }

    pub(super) fn set(self, key: Handle, value: Value) -> Result<()> {
        let _alive = self.handle.hold();
        self.list.set(self.owner(), key, value).map_err(failed)
    }

    pub(super) fn delete(self, key: Handle) -> Result<()> {
        let _alive = self.handle.hold();
        self.list.delete(self.owner(), key).map_err(failed)
    }

    fn discard(self) -> Result<()> {
        self.list.discard(self.owner()).map_err(failed)
    }
}

/// Runs the copy callbacks for a new duplicate. After a failure `copy` has no attributes, and the
/// caller frees it.
pub fn copy_attributes<H: HasAttributes>(original: H, copy: H) -> Result<()> {
    let _alive = original.hold();
    let (original, copy) = (object(original)?, object(copy)?);
    original.list.copy_to(original.owner(), copy.list, copy.owner()).map_err(failed)
}

/// Runs the delete callbacks before a handle is freed. After a failure it must stay valid.
pub fn clear_attributes<H: HasAttributes>(handle: H) -> Result<()> {
    let object = object(handle)?;
    if object.list.is_empty() {
        return Ok(());
    }
    let _alive = handle.hold();
    object.list.clear(object.owner()).map_err(failed)
}

/// The first step of `MPI_Finalize`: the predefined objects lose their attributes, `MPI_COMM_SELF`
/// first. All callbacks run even if one fails.
pub fn discard_predefined() -> Result<()> {
    let comms =
        [abi::MPI_COMM_SELF, abi::MPI_COMM_WORLD].into_iter().map(|comm| object(comm)?.discard());
    let types = Predefined::ALL.into_iter().map(abi::datatype_handle);
    let types = types.filter(|datatype| *datatype != abi::MPI_DATATYPE_NULL);
    let outcomes = comms.chain(types.map(|datatype| object(datatype)?.discard()));
    #[expect(clippy::manual_try_fold, reason = "a failure must not end the walk")]
    outcomes.fold(Ok(()), |first, next| first.and(next))
}
