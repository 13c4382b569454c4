//! How data is written in a file.

use std::sync::Arc;

use mpi_adi::{Error, ErrorClass, Result};
use mpi_dataloop::{Class, Datatype, Predefined};

use crate::Items;

/// A data representation that the program defines.
pub trait Conversion: Send + Sync {
    /// The name that it was registered with.
    fn name(&self) -> &str;

    /// Bytes that one element takes in a file.
    fn extent(&self, element: Predefined) -> Result<usize>;

    /// Converts all `elements` of `items` into `file`.
    ///
    /// # Safety
    /// The items are readable.
    unsafe fn write(&self, items: &Items, elements: usize, file: &mut [u8]) -> Result<()>;

    /// Converts `file` into the first `elements` of `items`.
    ///
    /// # Safety
    /// The items are writable.
    unsafe fn read(&self, items: &Items, elements: usize, file: &mut [u8]) -> Result<()>;
}

/// The `datarep` of a view.
#[derive(Clone, Default)]
pub enum Representation {
    /// As in memory.
    #[default]
    Native,
    /// Whatever suits the library, which is also as in memory.
    Internal,
    /// The standard's portable form.
    External32,
    /// The program's own.
    User(Arc<dyn Conversion>),
}

pub(crate) fn type_error(cause: mpi_dataloop::Error) -> Error {
    Error::new(ErrorClass::Arg, cause)
}

impl Representation {
    /// The predefined representation of this name.
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Native, Self::Internal, Self::External32];
        all.into_iter().find(|known| known.name().eq_ignore_ascii_case(name))
    }

    /// Its name.
    pub fn name(&self) -> &str {
        match self {
            Self::Native => "native",
            Self::Internal => "internal",
            Self::External32 => "external32",
            Self::User(conversion) => conversion.name(),
        }
    }

    pub(crate) fn converts(&self) -> bool {
        !matches!(self, Self::Native | Self::Internal)
    }

    /// Where the bytes of `datatype` lie in a file: displacements that were given in extents
    /// follow the elements' sizes there, and nothing is padded.
    pub fn in_file(&self, datatype: &Datatype) -> Result<Datatype> {
        if !self.converts() {
            return Ok(datatype.clone());
        }
        let mut refused = None;
        let replaced = datatype.replace_elements(|element| {
            let size = self.size_of(element).unwrap_or_else(|error| {
                refused.get_or_insert(error);
                0
            });
            Datatype::predefined(Predefined::Byte).contiguous(size)
        });
        refused.map_or(replaced.map_err(type_error), Err)
    }

    fn size_of(&self, element: Predefined) -> Result<usize> {
        match (self, element.class()) {
            (_, Class::Pair(value, index)) => {
                Ok(self.size_of(value)?.saturating_add(self.size_of(index)?))
            }
            (Self::User(conversion), _) => conversion.extent(element),
            _ => Ok(element.external32_size()),
        }
    }

    /// Bytes that `items` take in a file.
    pub(crate) fn size(&self, items: &Items) -> Result<usize> {
        let Items { datatype, count, .. } = items;
        match self {
            Self::Native | Self::Internal => datatype.packed_size(*count),
            Self::External32 => datatype.external32_size(*count),
            Self::User(_) => self.in_file(datatype)?.packed_size(*count),
        }
        .map_err(type_error)
    }

    /// Fills `file`, which has the items' [`size`](Self::size), if the representation converts.
    ///
    /// # Safety
    /// The items are readable.
    pub(crate) unsafe fn export(&self, items: &Items, file: &mut [u8]) -> Result<()> {
        let Items { base, count, datatype } = items;
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::User(conversion) => {
                    conversion.write(items, count * datatype.elements(), file)
                }
                _ => {
                    datatype.pack_external32_raw(*base, *count, file).map(drop).map_err(type_error)
                }
            }
        }
    }

    /// Stores the whole elements in `file`; returns their size in memory.
    ///
    /// # Safety
    /// The items are writable.
    pub(crate) unsafe fn import(&self, items: &Items, file: &mut [u8]) -> Result<usize> {
        let Items { base, count, datatype } = items;
        let Self::User(conversion) = self else {
            // SAFETY: the caller's promise.
            return Ok(unsafe { datatype.unpack_external32_prefix_raw(*base, *count, file) });
        };
        // Of an item that the end of the file cuts, elements count only if they are all alike.
        let unit = match datatype.element() {
            Some(element) => Datatype::predefined(element),
            None => datatype,
        };
        let size = self.in_file(unit)?.size();
        let units = file.len().checked_div(size).unwrap_or(0);
        // SAFETY: the caller's promise.
        unsafe { conversion.read(items, units * unit.elements(), &mut file[..units * size]) }?;
        Ok(units * unit.size())
    }
}
