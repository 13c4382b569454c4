//! The table of constants.

use anyhow::{Context, Result, bail};

use super::ctype::CType;
use super::parse::statements;
use super::table::Abi;

/// Constants of one type.
pub struct Section {
    pub c_type: CType,
    pub title: String,
    constants: Vec<(String, [Option<Value>; 2])>,
}

pub enum Value {
    /// An integer as both C and Rust spell it.
    Number(String),
    /// A data object that the library exports under the constant's name.
    Extern,
    /// The address of an exported function.
    Function(String),
}

impl Section {
    /// The names and values that `abi` has.
    pub fn values(&self, abi: Abi) -> impl Iterator<Item = (&str, &Value)> {
        let constants = self.constants.iter();
        constants.filter_map(move |(name, values)| Some((&**name, values[abi as usize].as_ref()?)))
    }
}

pub fn parse(text: &str) -> Result<Vec<Section>> {
    let mut sections: Vec<Section> = vec![];
    for (line, statement) in statements(text) {
        let words: Vec<&str> = statement.split_whitespace().collect();
        if let Some((c_type, title)) = statement.strip_prefix('[').and_then(|s| s.split_once(']')) {
            let c_type = CType::parse(c_type).context(format!("table/constants.txt:{line}"))?;
            sections.push(Section { c_type, title: title.trim().to_owned(), constants: vec![] });
        } else if let (Some(section), [name, mpich, standard]) = (sections.last_mut(), &*words) {
            section.constants.push(((*name).to_owned(), [value(mpich), value(standard)]));
        } else {
            bail!("table/constants.txt:{line}: expected `[C_TYPE] TITLE` or a name and two values");
        }
    }
    Ok(sections)
}

fn value(text: &str) -> Option<Value> {
    match text {
        "-" => None,
        "extern" => Some(Value::Extern),
        _ if text.starts_with("MPI") => Some(Value::Function(text.to_owned())),
        _ => Some(Value::Number(text.to_owned())),
    }
}
