//! Views, and the data representations that they name.

use core::ffi::{c_char, c_int, c_void};
use std::sync::Arc;

use mpi_adi::{Buffer, ErrorClass, Result, error};
use mpi_dataloop::{Datatype, Predefined};
use mpi_handles::locked;
use mpi_io::{Conversion, Items, Representation, View, agree};

use crate::abi;
use crate::edge::{self, Argument, StringOut};
use crate::state::{DATAREPS, DATATYPES, File};

fn find(registered: &[Representation], name: &str) -> Option<Representation> {
    Representation::named(name)
        .or_else(|| registered.iter().find(|known| known.name() == name).cloned())
}

pub unsafe fn file_set_view(
    file: &File,
    disp: i64,
    etype: abi::Datatype,
    filetype: abi::Datatype,
    datarep: *const c_char,
    info: abi::Info,
) -> Result<()> {
    let displacement = match disp {
        abi::MPI_DISPLACEMENT_CURRENT if file.mode().sequential => file.current_displacement(),
        abi::MPI_DISPLACEMENT_CURRENT => {
            Err(error!(Arg, "MPI_DISPLACEMENT_CURRENT needs MPI_MODE_SEQUENTIAL"))
        }
        _ => super::natural(disp).argument("disp"),
    };
    let check = || {
        let etype = edge::committed(etype).argument("etype")?.get().clone();
        let filetype = edge::committed(filetype).argument("filetype")?.get().clone();
        // SAFETY: the program passes a string.
        let datarep = unsafe { edge::string(datarep) }.argument("datarep")?;
        let info = edge::info(info).argument("info")?;
        let representation = find(&locked(&DATAREPS), datarep).ok_or_else(|| {
            error!(UnsupportedDatarep, "{datarep:?} is not a data representation")
        })?;
        Ok((View { displacement: displacement?, etype, filetype, representation }, info))
    };
    let (view, info) = agree(file.comm(), check())?;
    file.set_view(view)?;
    file.set_hints(&info);
    Ok(())
}

pub fn file_get_view(
    file: &File,
    datarep: StringOut,
) -> Result<(u64, abi::Datatype, abi::Datatype)> {
    let view = file.view();
    datarep.store(view.representation.name());
    Ok((
        view.displacement,
        edge::datatype_handle(&view.etype)?,
        edge::datatype_handle(&view.filetype)?,
    ))
}

pub fn file_get_type_extent(file: &File, datatype: &Datatype) -> Result<isize> {
    Ok(file.view().representation.in_file(datatype)?.extent())
}

/// A conversion function whose count has type `C`.
type Converter<C> =
    unsafe extern "C" fn(*mut c_void, abi::Datatype, C, *mut c_void, i64, *mut c_void) -> c_int;

/// A representation of the program's. Without a function, data moves as it is in that direction.
struct Registered<C> {
    name: String,
    read: Option<Converter<C>>,
    write: Option<Converter<C>>,
    extent: abi::DatarepExtentFunction,
    /// The exposed address of the program's state.
    state: usize,
}

impl<C: TryFrom<usize>> Registered<C> {
    fn succeeded(&self, function: &str, code: c_int) -> Result<()> {
        match code {
            abi::MPI_SUCCESS => Ok(()),
            _ => Err(error!(
                Conversion,
                "the {function} function of {:?} returned {code}", self.name
            )),
        }
    }

    fn state(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.state)
    }

    /// Calls `function` once, for all `elements`.
    unsafe fn convert(
        &self,
        function: Converter<C>,
        items: &Items,
        elements: usize,
        file: &mut [u8],
    ) -> Result<()> {
        let count = C::try_from(elements).map_err(|_| {
            error!(Conversion, "{elements} elements need functions from MPI_Register_datarep_c")
        })?;
        let mut handle = edge::datatype_handle(&items.datatype)?;
        // SAFETY: the caller vouches for the items, and `file` holds their converted form.
        let code = unsafe {
            function(items.base.cast(), handle, count, file.as_mut_ptr().cast(), 0, self.state())
        };
        if !items.datatype.is_predefined() {
            edge::remove(&DATATYPES, &mut handle, ErrorClass::Type)?;
        }
        self.succeeded("conversion", code)
    }

    /// Data that moves without conversion must have the same size in the file.
    fn unconverted(&self, items: &Items, elements: usize, file: &[u8]) -> Result<()> {
        let size = items.datatype.size_of_elements(elements).filter(|&size| size == file.len());
        size.map(drop)
            .ok_or_else(|| error!(Conversion, "{:?} changes sizes without a function", self.name))
    }
}

impl<C: TryFrom<usize>> Conversion for Registered<C> {
    fn name(&self) -> &str {
        &self.name
    }

    fn extent(&self, element: Predefined) -> Result<usize> {
        let mut extent = 0;
        // SAFETY: the program registered the function.
        self.succeeded("extent", unsafe {
            (self.extent)(abi::datatype_handle(element), &mut extent, self.state())
        })?;
        usize::try_from(extent).map_err(|_| {
            error!(Conversion, "{:?} gives {} an extent of {extent}", self.name, element.name())
        })
    }

    unsafe fn write(&self, items: &Items, elements: usize, file: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise; unconverted data has the size of `file`.
        unsafe {
            match self.write {
                Some(function) => self.convert(function, items, elements, file),
                None => self
                    .unconverted(items, elements, file)
                    .map(|()| _ = items.buffer().copy_to(Buffer::of_mut(file))),
            }
        }
    }

    unsafe fn read(&self, items: &Items, elements: usize, file: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promise; unconverted data has the size of `file`.
        unsafe {
            match self.read {
                Some(function) => self.convert(function, items, elements, file),
                None => {
                    self.unconverted(items, elements, file).map(|()| items.buffer().unpack(0, file))
                }
            }
        }
    }
}

pub fn register_datarep<C: TryFrom<usize> + 'static>(
    name: &str,
    read: Option<Converter<C>>,
    write: Option<Converter<C>>,
    extent: Option<abi::DatarepExtentFunction>,
    state: *mut c_void,
) -> Result<()> {
    let longest = abi::MPI_MAX_DATAREP_STRING as usize - 1;
    if !(1..=longest).contains(&name.len()) {
        return Err(error!(Arg, "a name needs 1 to {longest} bytes")).argument("datarep");
    }
    let extent = extent
        .ok_or_else(|| error!(Arg, "the function is null"))
        .argument("dtype_file_extent_fn")?;
    let mut registered = locked(&DATAREPS);
    if find(&registered, name).is_some() {
        return Err(error!(DupDatarep, "{name:?} is defined already"));
    }
    let (name, state) = (name.into(), state.expose_provenance());
    registered.push(Representation::User(Arc::new(Registered {
        name,
        read,
        write,
        extent,
        state,
    })));
    Ok(())
}
