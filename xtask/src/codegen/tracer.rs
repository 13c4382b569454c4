//! Lists the functions that a trace shows.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::table::{Abi, Function, Table};

/// Calls that neither communicate nor make a communicator, but take time or tell the tracer something.
const ALSO: [&str; 14] = [
    "MPI_Init",
    "MPI_Init_thread",
    "MPI_Finalize",
    "MPI_Abort",
    "MPI_Pcontrol",
    "MPI_Session_init",
    "MPI_Session_finalize",
    "MPI_Comm_set_name",
    "MPI_Alloc_mem",
    "MPI_Free_mem",
    "MPI_Type_commit",
    "MPI_Pack",
    "MPI_Unpack",
    "MPI_Reduce_local",
];

pub fn entries(table: &Table) -> TokenStream {
    let mut entries = vec![];
    for chapter in &table.chapters {
        // A name that only one ABI has must stay undefined in the other.
        let in_standard = |name: &str| {
            let mut own =
                chapter.functions.iter().filter(|function| function.exists_in(Abi::Standard));
            own.any(|function| function.variants().iter().any(|variant| variant.0 == name))
        };
        for function in chapter.functions.iter().filter(|function| function.exists_in(Abi::Mpich)) {
            let Some(family) = family(&chapter.name, function) else { continue };
            let family = format_ident!("{family}");
            let parameters: Vec<_> =
                function.parameters.iter().map(|p| format_ident!("{}", p.name)).collect();
            for (name, _) in
                function.variants().into_iter().filter(|variant| in_standard(&variant.0))
            {
                let (name, profiled) = (format_ident!("{name}"), format_ident!("P{name}"));
                entries.push(quote!(traced!(#family #name #profiled(#(#parameters)*));));
            }
        }
    }
    quote! {
        //! The functions that a trace shows.
        #(#entries)*
    }
}

/// The name of its `mpi_trace::Family`, unless it only asks or notes something within the process.
fn family(chapter: &str, function: &Function) -> Option<&'static str> {
    let name = function.name.as_str();
    let is_local =
        ["_get_", "_attr", "_errhandler", "_name", "_query"].iter().any(|part| name.contains(part));
    let changes_a_handle = || {
        let mut types = function.parameters.iter().map(|p| p.c_type(super::table::Width::Small));
        types.any(|c_type| c_type.base == "MPI_Comm" && c_type.stars == 1)
    };
    match chapter {
        _ if function.returns.is_some() => None,
        _ if ALSO.contains(&name) => Some("Other"),
        "p2p" | "requests" => Some("Messages"),
        _ if is_local => None,
        "collective" => Some("Collective"),
        "rma" => Some("OneSided"),
        "files" => Some("File"),
        _ => changes_a_handle().then_some("Other"),
    }
}
