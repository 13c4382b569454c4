//! Writes an ABI's C header.

use super::constants::{Section, Value};
use super::table::{Abi, Callback, Function, Table};

pub fn render(table: &Table, abi: Abi) -> String {
    let template = match abi {
        Abi::Mpich => include_str!("../../../mpi-capi/include/mpi.h.in"),
        Abi::Standard => include_str!("../../../mpi-capi/include/mpi_abi.h.in"),
    };
    let callbacks = table.callbacks.iter().map(typedef);
    let constants = table.constants.iter().map(|section| defines(section, abi));
    let functions = table.functions().filter(|function| function.exists_in(abi)).map(prototypes);
    let declarations: String =
        callbacks.chain(constants).chain(["\n".into()]).chain(functions).collect();
    template.replace("@VERSION@", env!("CARGO_PKG_VERSION")).replace("@TABLE@", &declarations)
}

fn typedef(callback: &Callback) -> String {
    let parameters = callback.parameters.iter().map(|(name, c_type)| c_type.declare(name));
    let declarator = format!("({})({})", callback.name, list(parameters, callback.variadic));
    format!("typedef {};\n", callback.returns.declare(&declarator))
}

fn defines(section: &Section, abi: Abi) -> String {
    let c_type = section.c_type.declare("");
    let lines = section.values(abi).map(|(name, value)| match value {
        Value::Extern => format!("extern {c_type} const {name};\n"),
        // Plain integers stay usable in `#if`.
        Value::Number(n) if c_type == "int" && !n.starts_with('-') => {
            format!("#define {name} {n}\n")
        }
        Value::Number(n) if c_type == "int" => format!("#define {name} ({n})\n"),
        Value::Number(text) | Value::Function(text) => {
            format!("#define {name} (({c_type}){text})\n")
        }
    });
    format!("\n/* {} */\n{}", section.title, lines.collect::<String>())
}

fn prototypes(function: &Function) -> String {
    let returns = function.returns.as_ref().map_or("int", |c_type| &c_type.base);
    let variants = function.variants().into_iter().map(|(name, width)| {
        let parameters = function.parameters.iter().map(|p| match p.c_type(width) {
            // GCC warns of an overflow when `MPI_STATUSES_IGNORE` is passed for an array.
            array if array.is_array && array.base == "MPI_Status" => {
                super::ctype::CType { is_array: false, ..array }.pointer().declare(&p.name)
            }
            c_type => c_type.declare(&p.name),
        });
        let parameters = list(parameters, function.has("variadic"));
        format!("{returns} {name}({parameters});\n{returns} P{name}({parameters});\n")
    });
    variants.collect()
}

fn list(parameters: impl Iterator<Item = String>, variadic: bool) -> String {
    let items: Vec<_> = parameters.chain(variadic.then(|| "...".to_owned())).collect();
    if items.is_empty() { "void".to_owned() } else { items.join(", ") }
}
