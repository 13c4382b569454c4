//! Writes the Rust view of an ABI's constants and callback types.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

use super::constants::Value;
use super::ctype::rust_name;
use super::table::{Abi, Table};

pub fn constants(table: &Table, abi: Abi) -> TokenStream {
    let mut items = vec![];
    for section in &table.constants {
        let (c_type, rust) = (&section.c_type, section.c_type.rust());
        for (name, value) in section.values(abi) {
            let Value::Number(number) = value else { continue };
            let name = format_ident!("{name}");
            let number: TokenStream = number.parse().expect("a number is a token");
            items.push(match c_type.base.as_str() {
                _ if c_type.is_callback() => quote!(pub const #name: usize = #number;),
                _ if c_type.stars > 0 => quote!(pub const #name: #rust = abi::sentinel(#number);),
                "int" | "MPI_Offset" => quote!(pub const #name: #rust = #number;),
                _ => quote!(pub const #name: #rust = #rust::from_bits(#number);),
            });
        }
    }
    quote! {
        //! The constants of one ABI; a predefined callback is given as its address.
        use core::ffi::*;
        use crate::abi;
        #(#items)*
    }
}

pub fn callbacks(table: &Table) -> TokenStream {
    let types = table.callbacks.iter().map(|callback| {
        let name = rust_name(&callback.name);
        let parameters = callback.parameters.iter().map(|(name, c_type)| {
            let (name, rust) = (format_ident!("{name}"), c_type.rust());
            quote!(#name: #rust)
        });
        let parameters = parameters.chain(callback.variadic.then(|| quote!(...)));
        let returns =
            (callback.returns.base != "void").then(|| callback.returns.rust()).into_iter();
        quote!(pub type #name = unsafe extern "C" fn(#(#parameters),*) #(-> #returns)*;)
    });
    quote! {
        //! The types of the functions that a program hands to MPI.
        use core::ffi::*;
        use crate::abi;
        #(#types)*
    }
}
