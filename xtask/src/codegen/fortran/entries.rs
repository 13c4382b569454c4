//! Writes the entry points of the Fortran library, each of which calls the C function of its row.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::{Binding, Form, Style};
use crate::codegen::constants::Value;
use crate::codegen::ctype::CType;
use crate::codegen::table::{Abi, Chapter, Function, Table, Width};

pub fn has_entries(chapter: &Chapter) -> bool {
    chapter.functions.iter().any(|function| Binding::all(function).next().is_some())
}

pub fn index(table: &Table) -> TokenStream {
    let chapters = table.chapters.iter().filter(|chapter| has_entries(chapter));
    let names = chapters.map(|chapter| format_ident!("{}", chapter.name));
    quote! {
        //! The exported procedures, a module for each chapter.
        #![allow(unused_imports, unsafe_op_in_unsafe_fn, clippy::too_many_arguments)]
        #(mod #names;)*
    }
}

/// C's constants, and the copies of the handles that `mpi_f08` programs may import.
pub fn constants(table: &Table) -> TokenStream {
    let mut items = vec![];
    for section in table.constants.iter().filter(|section| !section.c_type.is_callback()) {
        for (name, value) in section.values(Abi::Mpich) {
            let (Value::Number(number), false) = (value, name.starts_with("MPI_T_")) else {
                continue;
            };
            let number: TokenStream = number.parse().expect("a number is a token");
            let (upper, lower) =
                (format_ident!("{name}"), format_ident!("{}", name.to_lowercase()));
            items.push(match section.c_type.base.as_str() {
                _ if section.c_type.stars > 0 => quote!(pub const #upper: isize = #number;),
                "int" | "MPI_Offset" => quote!(pub const #upper: i32 = #number;),
                _ => quote!(handle!(#upper #lower #number);),
            });
        }
    }
    quote! {
        //! The constants of the C library.
        #![allow(dead_code)]
        #(#items)*
    }
}

pub fn chapter(chapter: &Chapter) -> TokenStream {
    let rows = chapter.functions.iter().map(row);
    quote! {
        use crate::arguments::*;
        use crate::{by_hand, copies, sections, strings};
        #(#rows)*
    }
}

fn row(function: &Function) -> TokenStream {
    // Styles that pass the same arguments in the same way share their code.
    let mut groups: Vec<(String, Vec<Binding>)> = vec![];
    for binding in Binding::all(function) {
        let key = format!("{} {}", binding.c_name(), Body::of(binding).code());
        match groups.iter_mut().find(|group| group.0 == key) {
            Some(group) => group.1.push(binding),
            None => groups.push((key, vec![binding])),
        }
    }
    groups.iter().map(|(_, bindings)| procedure(bindings)).collect()
}

fn procedure(bindings: &[Binding]) -> TokenStream {
    let first = bindings[0];
    let present = || first.parameters().filter(|(.., form)| *form != Form::Absent);
    let names: Vec<_> = present().map(|(p, ..)| argument(&p.name)).collect();
    let lengths: Vec<_> = present().filter(|p| p.2.is_text()).map(|p| length(&p.0.name)).collect();
    let returns = first.function.returns.as_ref().map_or(quote!(i32), scalar);
    let ending = if first.has_ierror() { quote!(ierror) } else { quote!(-> #returns) };
    let c_name = format_ident!("{}", first.c_name());
    let pmpi_name = format_ident!("P{c_name}");
    let symbols = |profiling| bindings.iter().flat_map(move |b| symbols(*b, profiling));
    let (plain, profiling) = (symbols(false), symbols(true));
    let export = |body| quote!(export!(#body(#(#names)*; #(#lengths)*) #ending, #c_name: #(#plain)*, #pmpi_name: #(#profiling)*););

    if first.parameters().any(|(.., form)| form == Form::Attribute) {
        let stem = format_ident!("{}", first.c_name()[4..].to_lowercase());
        return export(quote!(by_hand::#stem));
    }
    let name = format_ident!("{}", first.specific()[1..].to_lowercase());
    let (export, code) = (export(quote!(self::#name)), Body::of(first).code());
    let c_types = first.parameters().map(|(_, c_type, _)| scalar(&c_type));
    let inline = first.function.has("fast").then(|| quote!(#[inline(always)]));
    quote! {
        #export
        #inline
        unsafe fn #name(
            c: unsafe extern "C" fn(#(#c_types),*) -> #returns,
            #(#names: Address,)* #(#lengths: usize,)*
        ) -> #returns {
            #code
        }
    }
}

/// The names under which compilers, and each release of MPICH's modules, look for a procedure.
fn symbols(binding: Binding, profiling: bool) -> Vec<Ident> {
    let prefix = if profiling { binding.profiling_prefix() } else { "MPI" };
    let name = format!("{prefix}{}", binding.specific()).to_lowercase();
    let mut names = vec![format!("{name}_")];
    if binding.style == Style::Classic {
        if binding.parameters().any(|(.., form)| form == Form::Address) {
            names.push(format!("{name}_cptr_"));
        }
        names.extend([format!("{name}__"), name]);
    } else if binding.width == Width::Large || binding.function.name.ends_with("_c") {
        names.push(format!("{}_large_", name.replace("_c_f08", "_f08")));
    }
    names.iter().map(|name| format_ident!("{name}")).collect()
}

/// The code that turns Fortran's arguments into C's, and C's results into Fortran's.
#[derive(Default)]
struct Body {
    before: Vec<TokenStream>,
    arguments: Vec<TokenStream>,
    after: Vec<TokenStream>,
    /// Whether the request is given copies of the sections.
    has_copies: bool,
}

impl Body {
    fn of(binding: Binding) -> Self {
        let mut body = Body::default();
        let parameters: Vec<_> = binding.parameters().collect();
        // MPICH's `mpi_f08` keeps the leading blanks of a spawned command's arguments.
        let word = match binding.style {
            Style::Classic => quote!(strings::Input::new),
            Style::F08 => quote!(strings::Input::name),
        };
        while let Some((parameter, c_type, form)) = parameters.get(body.arguments.len()) {
            let (name, len) = (argument(&parameter.name), length(&parameter.name));
            let narrow = binding.is_obsolete() && c_type.base == "MPI_Aint";
            let is_name =
                parameter.name.ends_with("_name") && binding.function.name.contains("set_");
            let converted = match form {
                Form::Absent if c_type.indirections() == 0 => quote!(0),
                Form::Absent => quote!(NULL),
                Form::Value if narrow => quote!(widened(#name)),
                Form::Value if c_type.base == "MPI_File" => quote!(to_file(#name)),
                Form::Value => quote!(value(#name)),
                Form::Reference if narrow && c_type.is_array => {
                    body.hold(&name, quote!(Widened::new(#name, count)))
                }
                Form::Reference if narrow => body.hold(&name, quote!(Wide(widened(#name), #name))),
                Form::Reference if c_type.base == "MPI_File" => {
                    body.hold(&name, quote!(Wide(to_file(#name), #name)))
                }
                Form::Reference | Form::Procedure | Form::Address | Form::Attribute => {
                    quote!(#name)
                }
                Form::DetachedAddress if binding.style == Style::F08 => {
                    body.after.push(quote!(detached(#name);));
                    quote!(#name)
                }
                Form::DetachedAddress => body.hold(&name, quote!(Discarded(#name))),
                Form::Buffer if binding.style == Style::Classic => quote!(buffer(#name)),
                Form::Buffer => {
                    body.section(binding, &parameters[body.arguments.len()..]);
                    continue;
                }
                Form::Status => quote!(to_status(#name)),
                Form::Weights => quote!(to_weights(#name)),
                Form::ErrorCodes => quote!(to_errcodes(#name)),
                Form::Index => {
                    body.after.push(quote!(count_from_one(code, #name, 1);));
                    quote!(#name)
                }
                Form::Indices => {
                    body.after.push(quote!(count_from_one(code, #name, value(outcount));));
                    quote!(#name)
                }
                Form::StringIn if is_name => {
                    body.hold(&name, quote!(strings::Input::name(#name, #len)))
                }
                Form::StringIn => body.hold(&name, quote!(strings::Input::new(#name, #len))),
                Form::StringOut => body.hold(&name, quote!(strings::Output::new(#name, #len))),
                Form::Capacity => body.hold(&name, quote!(strings::Capacity::new(#name))),
                Form::Arguments => body
                    .hold(&name, quote!(strings::List::arguments(#name, #len, root, comm, #word))),
                Form::Commands => body
                    .hold(&name, quote!(strings::List::commands(#name, #len, count, root, comm))),
                Form::ArgumentLists => body.hold(
                    &name,
                    quote!(strings::List::lists(#name, #len, count, root, comm, #word)),
                ),
            };
            body.arguments.push(converted);
        }
        body
    }

    /// Keeps a converted copy for the length of the call.
    fn hold(&mut self, name: &Ident, conversion: TokenStream) -> TokenStream {
        self.before.push(quote!(let mut #name = #conversion;));
        quote!(#name.address())
    }

    /// An array descriptor, with the count and datatype after it if it needs them.
    fn section(&mut self, binding: Binding, rest: &[(&super::Parameter, CType, Form)]) {
        let (parameter, c_type, _) = &rest[0];
        let name = argument(&parameter.name);
        let one_message = ["buf", "origin_addr", "result_addr"].contains(&&*parameter.name)
            || binding.function.name.starts_with("MPI_Isendrecv");
        match rest {
            _ if !binding.takes("MPI_Datatype") => {
                self.arguments.push(quote!(sections::start(#name)))
            }
            _ if !binding.is_nonblocking() => {
                let writable = !c_type.is_const;
                let staged = self.hold(&name, quote!(sections::Staged::new(#name, #writable)));
                self.arguments.push(staged);
            }
            [_, (count, _, Form::Value), (datatype, c_type, Form::Value), ..]
                if one_message && c_type.base == "MPI_Datatype" =>
            {
                let (count, datatype) = (argument(&count.name), argument(&datatype.name));
                self.before.push(quote! {
                    let Some(#name) = sections::Described::new(#name, value(#count), value(#datatype))
                    else { return sections::refuse() };
                });
                self.arguments.extend([
                    quote!(#name.address),
                    quote!(#name.count),
                    quote!(#name.datatype),
                ]);
            }
            [_, (partitions, ..), ..] if partitions.name == "partitions" => {
                self.before.push(quote! {
                    let Some(#name) = sections::Described::partitioned(
                        #name, value(partitions), value(count), value(datatype)
                    ) else { return sections::refuse() };
                });
                self.arguments.extend([
                    quote!(#name.address),
                    quote!(value(partitions)),
                    quote!(#name.count),
                    quote!(#name.datatype),
                ]);
            }
            _ if binding.is_collective() => {
                let writable = !c_type.is_const;
                self.arguments.push(quote!(copies.address(#name, #writable)));
                self.has_copies = true;
            }
            _ => {
                self.before.push(quote! {
                    let Some(#name) = sections::contiguous(#name) else { return sections::refuse() };
                });
                self.arguments.push(quote!(#name));
            }
        }
    }

    fn code(&self) -> TokenStream {
        let Self { before, arguments, after, has_copies } = self;
        if *has_copies {
            quote! {
                let mut copies = copies::Copies::default();
                let code = c(#(#arguments),*);
                copies.attach(code, request)
            }
        } else if after.is_empty() {
            quote!(#(#before)* c(#(#arguments),*))
        } else {
            quote!(#(#before)* let code = c(#(#arguments),*); #(#after)* code)
        }
    }
}

/// The Rust type in which a C function takes an argument.
fn scalar(c_type: &CType) -> TokenStream {
    match c_type.base.as_str() {
        _ if c_type.indirections() > 0 => quote!(Address),
        "MPI_Aint" | "MPI_File" => quote!(isize),
        "MPI_Count" | "MPI_Offset" => quote!(i64),
        "double" => quote!(f64),
        _ => quote!(i32),
    }
}

/// A parameter's name, kept clear of the names that the code around it uses.
fn argument(name: &str) -> Ident {
    match name {
        "buffer" | "value" | "code" | "c" | "type" => format_ident!("the_{name}"),
        _ => format_ident!("{name}"),
    }
}

fn length(name: &str) -> Ident {
    format_ident!("{name}_length")
}
