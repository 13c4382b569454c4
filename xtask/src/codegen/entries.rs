//! Writes the C entry points: convert the arguments, call the hand-written function, store its results.

use anyhow::{Context, Result, ensure};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::ctype::rust_name;
use super::table::{Chapter, Function, Input, Parameter, Table, Width};

pub fn index(table: &Table) -> TokenStream {
    let chapters = table.chapters.iter().filter(|chapter| chapter.has_exports());
    let names = chapters.map(|chapter| ident(&chapter.name));
    quote! {
        //! The exported functions, a module for each chapter.
        #![allow(unused_imports, non_snake_case, unsafe_op_in_unsafe_fn, clippy::needless_borrow)]
        #![allow(clippy::needless_borrows_for_generic_args)]
        #(mod #names;)*
    }
}

pub fn chapter(chapter: &Chapter) -> Result<TokenStream> {
    let mut entries = vec![];
    for function in chapter.functions.iter().filter(|function| function.written) {
        for (name, width) in function.variants() {
            entries.push(entry(function, &name, width).context(name)?);
        }
    }
    let module = ident(&chapter.name);
    let only_mpich = chapter.functions.iter().all(|function| function.has("mpich"));
    let only_mpich = only_mpich.then(|| quote!(#![cfg(not(feature = "standard-abi"))]));
    Ok(quote! {
        #only_mpich
        use core::ffi::*;
        use crate::calls::{self, #module as chapter};
        use crate::edge::{self, Argument, Subject};
        use crate::{abi, state};
        #(#entries)*
    })
}

fn entry(function: &Function, name: &str, width: Width) -> Result<TokenStream> {
    let (weak, strong) = (ident(name), format_ident!("P{name}"));
    let only_in = match (function.has("mpich"), function.has("standard")) {
        (true, _) => quote!(#[cfg(not(feature = "standard-abi"))]),
        (_, true) => quote!(#[cfg(feature = "standard-abi")]),
        _ => quote!(),
    };
    let names: Vec<_> = function.parameters.iter().map(|p| ident(&p.name)).collect();
    let types: Vec<_> = function.parameters.iter().map(|p| p.c_type(width).rust()).collect();
    let callee = match function.body.as_str() {
        shared if shared.starts_with("calls::") => path(shared)?,
        own => path(&format!("chapter::{own}"))?,
    };
    let (returns, mut body) = match &function.returns {
        Some(c_type) => (c_type.rust(), quote!(#callee(#(#names),*))),
        None => (quote!(c_int), guarded(function, name, &callee)?),
    };
    if function.has("shortcut") {
        let shortcut = path(&format!("calls::shortcuts::{}", function.body))?;
        body = quote! {
            #[inline(never)]
            unsafe extern "C" fn general(#(#names: #types),*) -> c_int {
                #body
            }
            match #shortcut(#(#names),*) {
                Some(call) => edge::enter_fast(#name, || Subject::Process, call),
                None => general(#(#names),*),
            }
        };
    }
    Ok(quote! {
        #only_in
        weak_alias!(#weak);
        #only_in
        #[unsafe(no_mangle)]
        unsafe extern "C" fn #strong(#(#names: #types),*) -> #returns {
            #body
        }
    })
}

/// The body of an entry point that returns an error code.
fn guarded(function: &Function, name: &str, callee: &syn::Path) -> Result<TokenStream> {
    let subject = subject(function);
    let mut steps = Steps { function, done: vec![], code: vec![] };
    // No communicator or session exists while MPI is inactive, so looking one up is the whole check.
    let owner =
        subject.filter(|p| p.kind.conversion.is_some() && p.kind.small.base != "MPI_Errhandler");
    let checks_itself =
        owner.is_some_and(|p| ["MPI_Comm", "MPI_Session"].contains(&p.kind.small.base.as_str()));
    if !checks_itself && !function.has("anytime") {
        let check = match function.has("tool") {
            true => quote!(chapter::require_initialised),
            false => quote!(state::require_active),
        };
        steps.code.push(quote!(#check()?;));
    }
    for parameter in owner.into_iter().chain(&function.parameters) {
        steps.convert(parameter, 0)?;
    }
    let (results, arguments): (Vec<_>, Vec<_>) =
        function.parameters.iter().partition(|p| p.kind.is_result);
    let arguments = arguments.into_iter().filter(|p| !is_consumed(function, p)).map(|p| {
        let name = ident(&p.name);
        quote!(#name)
    });
    let arguments = function.has("named").then(|| quote!(&#name)).into_iter().chain(arguments);
    let finish = store_results(&results, quote!(#callee(#(#arguments),*)))?;
    let steps = steps.code;
    let mut before = quote!();
    let subject = match subject {
        _ if function.has("tool") => quote!(Subject::Tool),
        _ if function.has("file_errors") => quote!(Subject::File(abi::MPI_FILE_NULL)),
        None => quote!(Subject::Process),
        Some(parameter) => {
            let (variant, name) = (rust_name(&parameter.kind.small.base), ident(&parameter.name));
            match parameter.kind.small.stars {
                0 => quote!(Subject::#variant(#name)),
                _ => {
                    before = quote!(let subject = edge::peek(#name););
                    quote!(Subject::#variant(subject))
                }
            }
        }
    };
    Ok(if function.has("fast") {
        quote!(#before edge::enter_fast(#name, move || #subject, #[inline(always)] move || { #(#steps)* #finish }))
    } else {
        quote!(#before edge::enter(#name, #subject, &move || { #(#steps)* #finish }))
    })
}

/// The parameter whose error handler hears of the call's errors.
fn subject(function: &Function) -> Option<&Parameter> {
    let inputs = || function.parameters.iter().filter(|p| !p.kind.is_result);
    let owners = ["MPI_Comm", "MPI_Win", "MPI_File", "MPI_Session"];
    inputs()
        .find(|p| owners.contains(&p.kind.small.base.as_str()) && !p.kind.small.is_array)
        .or_else(|| inputs().find(|p| p.kind.small.declare("") == "MPI_Errhandler"))
}

fn is_consumed(function: &Function, parameter: &Parameter) -> bool {
    let mut inputs = function.parameters.iter().flat_map(|p| &p.inputs);
    inputs.any(|input| matches!(input, Input::Consumed(name) if *name == parameter.name))
}

/// The conversions of a call's arguments, each after those whose values it needs.
struct Steps<'a> {
    function: &'a Function,
    done: Vec<&'a str>,
    code: Vec<TokenStream>,
}

impl<'a> Steps<'a> {
    fn convert(&mut self, parameter: &'a Parameter, depth: usize) -> Result<()> {
        let (label, name) = (parameter.name.as_str(), ident(&parameter.name));
        if self.done.contains(&label) {
            return Ok(());
        }
        ensure!(depth <= self.function.parameters.len(), "`{label}` depends on itself");
        for input in &parameter.inputs {
            if let Input::Consumed(other) | Input::Borrowed(other) = input {
                let found = self.function.parameters.iter().find(|p| p.name == *other);
                self.convert(found.with_context(|| format!("no parameter `{other}`"))?, depth + 1)?;
            }
        }
        if parameter.kind.is_result {
            self.code.push(quote!(let #name = edge::result(#name).argument(#label)?;));
            // A constructor that fails leaves a null communicator.
            if parameter.kind.small.base == "MPI_Comm" {
                self.code.push(quote!(#name.store(abi::MPI_COMM_NULL);));
            }
        } else if parameter.kind.conversion.is_some() {
            let converted = converted(parameter, &name)?;
            self.code.push(quote!(let #name = #converted;));
        }
        self.done.push(label);
        Ok(())
    }
}

fn converted(parameter: &Parameter, value: &Ident) -> Result<TokenStream> {
    let Some(conversion) = &parameter.kind.conversion else { return Ok(quote!(#value)) };
    let (conversion, label) = (path(conversion)?, &parameter.name);
    let inputs = parameter.inputs.iter().map(|input| {
        let (prefix, name) = match input {
            Input::Consumed(name) => (quote!(), ident(name)),
            Input::Borrowed(name) => (quote!(&), ident(name)),
            Input::Constant(name) => (quote!(abi::), ident(name)),
        };
        quote!(#prefix #name)
    });
    Ok(quote!(#conversion(#value #(, #inputs)*).argument(#label)?))
}

fn store_results(results: &[&Parameter], call: TokenStream) -> Result<TokenStream> {
    let values: Vec<_> = results.iter().map(|p| format_ident!("{}_value", p.name)).collect();
    let pattern = match &*values {
        [] => return Ok(call),
        [only] => quote!(#only),
        several => quote!((#(#several),*)),
    };
    let mut stores = vec![];
    for (parameter, value) in results.iter().zip(&values) {
        let (name, converted) = (ident(&parameter.name), converted(parameter, value)?);
        stores.push(quote!(#name.store(#converted);));
    }
    Ok(quote!(let #pattern = #call?; #(#stores)* Ok(())))
}

fn ident(name: &str) -> Ident {
    syn::parse_str(name).unwrap_or_else(|_| format_ident!("r#{name}"))
}

fn path(text: &str) -> Result<syn::Path> {
    syn::parse_str(text).with_context(|| format!("`{text}` is not a Rust path"))
}
