//! Writes `mpif.h` and the source of the modules `mpi` and `mpi_f08`.

use std::collections::BTreeMap;

use super::{Binding, Form, Style};
use crate::codegen::constants::Value;
use crate::codegen::ctype::CType;
use crate::codegen::table::{Abi, Parameter, Table};

const HANDLES: [&str; 11] = [
    "Comm",
    "Datatype",
    "Errhandler",
    "File",
    "Group",
    "Info",
    "Message",
    "Op",
    "Request",
    "Session",
    "Win",
];

/// `mpif.h`, which is valid in both source forms.
pub fn header(table: &Table) -> String {
    let integers = constants(table).map(|(name, _, value)| {
        format!("      INTEGER {name}\n      PARAMETER ({name}={value})\n")
    });
    include_str!("../../../../mpi-capi/fortran/include/mpif.h.in")
        .replace("@CONSTANTS@\n", &integers.collect::<String>())
}

/// All the modules, in the order of their use.
pub fn source(table: &Table) -> String {
    let typed = constants(table).map(|(name, handle, value)| match handle {
        Some(handle) => format!("type({handle}), parameter :: {name} = {handle}({value})\n"),
        None => format!("integer, parameter :: {name} = {value}\n"),
    });
    let each_handle = |text: &str| HANDLES.map(|handle| text.replace("@H@", handle)).concat();
    // A part between `@EACH@` marks is repeated for every type of handle.
    let parts =
        include_str!("../../../../mpi-capi/fortran/include/modules.f90.in").split("@EACH@\n");
    let parts =
        parts.enumerate().map(|(i, part)| if i % 2 == 1 { each_handle(part) } else { part.into() });
    let header = header(table);
    let declarations = header.split("! Functions").next().unwrap_or_default();
    parts
        .collect::<String>()
        .replace("@CONSTANTS@\n", &typed.collect::<String>())
        .replace("@MPIF_H@\n", declarations)
        .replace("@CLASSIC@\n", &interfaces(table, Style::Classic))
        .replace("@F08@\n", &interfaces(table, Style::F08))
}

/// The name, the handle type if any, and the Fortran value of each default-integer constant.
fn constants(table: &Table) -> impl Iterator<Item = (&str, Option<&str>, i32)> {
    let sections =
        table.constants.iter().filter(|s| s.c_type.stars == 0 && s.c_type.base != "MPI_Offset");
    sections.flat_map(|section| {
        let handle = Some(section.c_type.base.as_str()).filter(|base| *base != "int");
        section.values(Abi::Mpich).filter_map(move |(name, value)| {
            let Value::Number(text) = value else { return None };
            let value = match text.strip_prefix("0x") {
                Some(digits) => u32::from_str_radix(digits, 16).ok()? as i32,
                None => text.parse().ok()?,
            };
            // Strings have no terminator, and a predefined attribute has a key for each language.
            let value = match name {
                _ if name.starts_with("MPI_MAX_") => value - 1,
                _ if section.title == "Attribute keys" && name != "MPI_KEYVAL_INVALID" => value + 1,
                _ => value,
            };
            (!name.starts_with("MPI_T_") && !name.starts_with("MPI_F_"))
                .then_some((name, handle, value))
        })
    })
}

fn interfaces(table: &Table, style: Style) -> String {
    let mut generics: BTreeMap<String, Vec<Vec<String>>> = BTreeMap::new();
    let mut texts: BTreeMap<String, String> = BTreeMap::new();
    let bindings =
        table.functions().flat_map(Binding::all).filter(|binding| binding.style == style);
    for binding in bindings {
        let has = |wanted| binding.parameters().any(|(.., form)| form == wanted);
        let name = binding.c_name()[3..].to_owned();
        // Procedure arguments cannot tell two specifics apart, so those keep their `_c`.
        let generic = if has(Form::Procedure) { &name } else { name.trim_end_matches("_c") };
        let overloads = generics.entry(generic.to_owned()).or_default();
        for c_pointer in [style == Style::F08, true] {
            let declarations = declarations(binding, c_pointer);
            // Kinds of one size make some large-count forms the same as the plain ones.
            let same_kinds =
                declarations.iter().map(|line| line.replace("COUNT_KIND", "ADDRESS_KIND"));
            let signature: Vec<_> = same_kinds.collect();
            if overloads.contains(&signature) {
                continue;
            }
            overloads.push(signature);
            let suffix = if c_pointer && style == Style::Classic { "_cptr" } else { "" };
            for (public, prefix) in [("MPI", "MPI"), ("PMPI", binding.profiling_prefix())] {
                let specific = format!("{prefix}{}{suffix}", binding.specific());
                let text = texts.entry(format!("{public}{generic}")).or_default();
                text.push_str(&interface(binding, &specific, &declarations));
            }
        }
    }
    let blocks = texts.iter().map(|(generic, text)| {
        // A plain interface also lets a program pass an element where an array is expected.
        let named = style == Style::F08 || text.contains("_cptr");
        format!("interface {}\n{text}end interface\n", if named { generic } else { "" })
    });
    blocks.collect()
}

fn interface(binding: Binding, specific: &str, declarations: &[String]) -> String {
    let present = binding.parameters().filter(|(.., form)| *form != Form::Absent);
    let names = present.map(|(parameter, ..)| parameter.name.as_str());
    let names: Vec<_> = names.chain(binding.has_ierror().then_some("ierror")).collect();
    let (names, declarations) = (names.join(", &\n      "), declarations.join("\n    "));
    let (unit, result) = match &binding.function.returns {
        Some(c_type) => ("function", format!("    {} :: {specific}\n", base_type(binding, c_type))),
        None => ("subroutine", String::new()),
    };
    format!("  {unit} {specific}({names})\n    import\n    {declarations}\n{result}  end {unit}\n")
}

fn declarations(binding: Binding, c_pointer: bool) -> Vec<String> {
    let present = binding.parameters().filter(|(.., form)| *form != Form::Absent);
    let mut lines: Vec<_> = present
        .map(|(p, c_type, form)| declaration(binding, p, &c_type, form, c_pointer))
        .collect();
    if binding.has_ierror() {
        let optional = if binding.style == Style::F08 { ", optional" } else { "" };
        lines.push(format!("integer{optional}, intent(out) :: ierror"));
    }
    lines
}

fn declaration(
    binding: Binding,
    parameter: &Parameter,
    c_type: &CType,
    form: Form,
    c_pointer: bool,
) -> String {
    let (name, f08) = (&parameter.name, binding.style == Style::F08);
    let intent = match form {
        _ if c_type.is_const || form == Form::Value => ", intent(in)",
        Form::Arguments | Form::Commands | Form::ArgumentLists => ", intent(in)",
        Form::Attribute if !binding.function.name.contains("get") => ", intent(in)",
        _ if parameter.kind.is_result && f08 => ", intent(out)",
        _ => "",
    };
    let is_status = form == Form::Status && !f08 || c_type.base == "MPI_Fint";
    let shape = match (form, c_type.row) {
        (Form::ArgumentLists, _) => "(count, *)".to_owned(),
        (_, Some(row)) => format!("({row}, *)"),
        _ if is_status && c_type.is_array => "(MPI_STATUS_SIZE, *)".to_owned(),
        _ if is_status => "(MPI_STATUS_SIZE)".to_owned(),
        (Form::StringIn | Form::StringOut, _) => String::new(),
        (Form::Weights | Form::ErrorCodes | Form::Indices, _) => "(*)".to_owned(),
        _ if c_type.is_array || form.is_text() => "(*)".to_owned(),
        _ => String::new(),
    };
    let f_type = match form {
        Form::Procedure if f08 => return format!("procedure({}) :: {name}", c_type.base),
        Form::Procedure => return format!("external :: {name}"),
        Form::Buffer if f08 => {
            let lasting = if binding.is_nonblocking() || !binding.takes("MPI_Datatype") {
                ", asynchronous"
            } else {
                ""
            };
            return format!("type(*), dimension(..){intent}{lasting} :: {name}");
        }
        Form::Buffer | Form::DetachedAddress if !f08 => return unchecked(name),
        Form::Address | Form::DetachedAddress if c_pointer => "type(c_ptr)".to_owned(),
        Form::Attribute if binding.is_obsolete() => "integer".to_owned(),
        Form::Address | Form::Attribute => "integer(MPI_ADDRESS_KIND)".to_owned(),
        _ if parameter.kind.notes.iter().any(|note| note == "logical") => "logical".to_owned(),
        _ => base_type(binding, c_type),
    };
    format!("{f_type}{intent} :: {name}{shape}")
}

/// A dummy argument that takes any type and rank, by address.
fn unchecked(name: &str) -> String {
    format!("!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\n    type(*), dimension(*) :: {name}")
}

fn base_type(binding: Binding, c_type: &CType) -> String {
    match c_type.base.as_str() {
        "char" => "character(len=*)".to_owned(),
        "double" => "double precision".to_owned(),
        "void" => "logical".to_owned(),
        "MPI_Aint" if !binding.is_obsolete() => "integer(MPI_ADDRESS_KIND)".to_owned(),
        "MPI_Count" => "integer(MPI_COUNT_KIND)".to_owned(),
        "MPI_Offset" => "integer(MPI_OFFSET_KIND)".to_owned(),
        "MPI_F08_status" => "type(MPI_Status)".to_owned(),
        "int" | "MPI_Fint" => "integer".to_owned(),
        handle if binding.style == Style::F08 => format!("type({handle})"),
        _ => "integer".to_owned(),
    }
}
