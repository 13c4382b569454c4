//! What the table's rows look like from Fortran.

pub mod entries;
pub mod modules;

use super::ctype::CType;
use super::table::{Abi, Function, Parameter, Width};

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// `mpif.h` and `use mpi`.
    Classic,
    F08,
}

/// How an argument differs from C's.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// Fortran has no such argument, and C gets null.
    Absent,
    /// A number or handle, which Fortran passes by reference.
    Value,
    /// A pointer to something with the same layout in both languages.
    Reference,
    Procedure,
    Buffer,
    /// Receives a pointer.
    Address,
    /// Receives the address of a detached buffer, in `mpi_f08` only.
    DetachedAddress,
    /// An attribute value or extra state.
    Attribute,
    Status,
    Weights,
    ErrorCodes,
    /// Receives a position among requests, counted from 1.
    Index,
    Indices,
    StringIn,
    StringOut,
    /// The capacity of a string, without the terminator that C counts.
    Capacity,
    Arguments,
    Commands,
    ArgumentLists,
}

/// Functions that left the standard or never had an `mpi_f08` form. Their addresses, extents and
/// attributes are default integers.
const CLASSIC_ONLY: [&str; 15] = [
    "MPI_Address",
    "MPI_Attr_delete",
    "MPI_Attr_get",
    "MPI_Attr_put",
    "MPI_Errhandler_create",
    "MPI_Errhandler_get",
    "MPI_Errhandler_set",
    "MPI_Keyval_create",
    "MPI_Keyval_free",
    "MPI_Type_extent",
    "MPI_Type_hindexed",
    "MPI_Type_hvector",
    "MPI_Type_lb",
    "MPI_Type_struct",
    "MPI_Type_ub",
];

/// One C function as one style sees it.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    pub function: &'a Function,
    pub width: Width,
    pub style: Style,
}

impl<'a> Binding<'a> {
    /// Every binding that a row has.
    pub fn all(function: &'a Function) -> impl Iterator<Item = Self> {
        let name = function.name.as_str();
        let converts = ["c2f", "f2c", "c2f08", "f082c", "toint", "fromint"];
        let in_fortran = function.exists_in(Abi::Mpich)
            && name.starts_with("MPI_")
            && !function.has("tool")
            && !converts.iter().any(|suffix| name.ends_with(suffix));
        let classic = (!name.ends_with("_c")).then_some((Width::Small, Style::Classic));
        let f08 = function.variants().into_iter().map(|(_, width)| (width, Style::F08));
        let f08 = f08.filter(move |_| !CLASSIC_ONLY.contains(&name));
        let bindings = classic.into_iter().chain(f08).filter(move |_| in_fortran);
        bindings.map(move |(width, style)| Self { function, width, style })
    }

    pub fn c_name(&self) -> String {
        format!("{}{}", self.function.name, if self.width == Width::Large { "_c" } else { "" })
    }

    /// The name of the specific procedure, without `MPI`.
    pub fn specific(&self) -> String {
        let suffix = match self.style {
            Style::Classic => "",
            Style::F08 if self.parameters().any(|(_, _, form)| form == Form::Buffer) => "_f08ts",
            Style::F08 => "_f08",
        };
        format!("{}{suffix}", &self.c_name()[3..])
    }

    /// The prefix of the specific procedure in the profiling interface.
    pub fn profiling_prefix(&self) -> &'static str {
        if self.style == Style::F08 { "PMPIR" } else { "PMPI" }
    }

    pub fn is_obsolete(&self) -> bool {
        CLASSIC_ONLY.contains(&self.function.name.as_str())
    }

    pub fn has_ierror(&self) -> bool {
        self.function.returns.is_none() && !self.function.has("variadic")
    }

    /// Whether MPI may use the buffers after the call has returned.
    pub fn is_nonblocking(&self) -> bool {
        self.takes("MPI_Request") || self.takes("MPI_Win") || self.function.name.ends_with("_begin")
    }

    /// Whether it takes a communicator, but no message's tag.
    pub fn is_collective(&self) -> bool {
        self.takes("MPI_Comm") && !self.function.parameters.iter().any(|p| p.name.ends_with("tag"))
    }

    pub fn takes(&self, base: &str) -> bool {
        self.function.parameters.iter().any(|parameter| parameter.kind.small.base == base)
    }

    pub fn parameters(&self) -> impl Iterator<Item = (&'a Parameter, CType, Form)> {
        self.function.parameters.iter().map(|parameter| {
            let c_type = parameter.c_type(self.width);
            let form = self.form(parameter, &c_type);
            (parameter, c_type, form)
        })
    }

    fn form(&self, parameter: &Parameter, c_type: &CType) -> Form {
        let spawns = self.function.name.contains("spawn");
        match (parameter.name.as_str(), c_type.base.as_str(), c_type.indirections()) {
            ("argv", ..) if spawns => Form::Arguments,
            ("argc" | "argv", ..) => Form::Absent,
            ("array_of_commands", ..) => Form::Commands,
            ("array_of_argv", ..) => Form::ArgumentLists,
            ("array_of_errcodes", ..) => Form::ErrorCodes,
            ("weights" | "sourceweights" | "destweights", ..) => Form::Weights,
            ("buflen" | "pset_len", ..) => Form::Capacity,
            ("buffer_addr", ..) => Form::DetachedAddress,
            ("baseptr", ..) => Form::Address,
            ("attribute_val" | "extra_state", ..) => Form::Attribute,
            ("index", _, 1) if self.takes("MPI_Request") => Form::Index,
            ("array_of_indices", ..) => Form::Indices,
            ("logical_true" | "logical_false", ..) => Form::Reference,
            _ if c_type.is_callback() => Form::Procedure,
            (_, _, 0) => Form::Value,
            (_, "void", _) => Form::Buffer,
            (_, "MPI_Status", _) => Form::Status,
            (_, "char", _) if c_type.is_const => Form::StringIn,
            (_, "char", _) => Form::StringOut,
            _ => Form::Reference,
        }
    }
}

impl Form {
    /// Whether the compiler passes the length of its strings after the other arguments.
    pub fn is_text(self) -> bool {
        use Form::*;
        matches!(self, StringIn | StringOut | Arguments | Commands | ArgumentLists)
    }
}
