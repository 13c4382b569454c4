//! The C types that appear in MPI's prototypes.

use anyhow::{Result, ensure};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

/// `[const] BASE [*...] [[]] [[ROW]]`
#[derive(Clone, PartialEq)]
pub struct CType {
    pub is_const: bool,
    pub base: String,
    pub stars: usize,
    pub is_array: bool,
    /// The inner length of a two-dimensional array.
    pub row: Option<usize>,
}

impl CType {
    pub fn parse(text: &str) -> Result<CType> {
        let text = text.trim();
        let unqualified = text.strip_prefix("const ");
        let (element, dimensions) = match unqualified.unwrap_or(text).split_once("[]") {
            Some((element, rest)) => (element, Some(rest.trim_matches(['[', ']']))),
            None => (unqualified.unwrap_or(text), None),
        };
        let base = element.trim_end_matches([' ', '*']);
        let known = ["int", "char", "void", "double"].contains(&base) || base.starts_with("MPI");
        ensure!(known && !base.contains(' '), "`{text}` is not a C type of MPI");
        Ok(CType {
            is_const: unqualified.is_some(),
            base: base.to_owned(),
            stars: element.matches('*').count(),
            is_array: dimensions.is_some(),
            row: dimensions.filter(|row| !row.is_empty()).map(str::parse).transpose()?,
        })
    }

    pub fn pointer(self) -> CType {
        CType { stars: self.stars + 1, ..self }
    }

    pub fn is_callback(&self) -> bool {
        self.base.contains("_function")
    }

    pub fn indirections(&self) -> usize {
        self.stars + usize::from(self.is_array)
    }

    /// The C declaration of `name` with this type.
    pub fn declare(&self, name: &str) -> String {
        let qualifier = if self.is_const { "const " } else { "" };
        let array = if self.is_array { "[]" } else { "" };
        let row = self.row.map(|row| format!("[{row}]")).unwrap_or_default();
        let text = format!("{qualifier}{} {}{name}{array}{row}", self.base, "*".repeat(self.stars));
        text.trim_end().to_owned()
    }

    /// The Rust type with the same layout.
    pub fn rust(&self) -> TokenStream {
        let mut rust = match self.base.as_str() {
            "int" | "MPI_Fint" | "MPI_T_cb_safety" | "MPI_T_source_order" => quote!(c_int),
            "char" => quote!(c_char),
            "void" => quote!(c_void),
            "double" => quote!(f64),
            "MPI_Aint" => quote!(isize),
            "MPI_Count" | "MPI_Offset" => quote!(i64),
            name => {
                let name = rust_name(name);
                quote!(abi::#name)
            }
        };
        if self.is_callback() {
            return quote!(Option<#rust>);
        }
        if let Some(row) = self.row.map(Literal::usize_unsuffixed) {
            rust = quote!([#rust; #row]);
        }
        for level in 0..self.indirections() {
            rust =
                if self.is_const && level == 0 { quote!(*const #rust) } else { quote!(*mut #rust) };
        }
        rust
    }
}

/// `MPI_User_function_c` is `UserFunctionC`.
pub fn rust_name(c_name: &str) -> Ident {
    let words = c_name.split('_').skip(1);
    let name: String = words.map(|word| word[..1].to_uppercase() + &word[1..]).collect();
    format_ident!("{name}")
}
