//! The error classes, codes and strings that a program adds.

use std::collections::BTreeMap;

use mpi_adi::{Result, error};

/// A process's own error numbers, which lie above the predefined ones.
#[derive(Debug)]
pub struct ErrorCodes {
    last_predefined: i32,
    added: BTreeMap<i32, Added>,
}

#[derive(Debug)]
struct Added {
    /// A class is its own class.
    class: i32,
    text: Option<String>,
}

impl ErrorCodes {
    /// No numbers yet. They will follow `last_predefined`, the ABI's `MPI_ERR_LASTCODE`.
    pub const fn new(last_predefined: i32) -> Self {
        Self { last_predefined, added: BTreeMap::new() }
    }

    /// The highest number in use: `MPI_LASTUSEDCODE`.
    pub fn last_used(&self) -> i32 {
        self.added.last_key_value().map_or(self.last_predefined, |(&code, _)| code)
    }

    /// A new class.
    pub fn add_class(&mut self) -> Result<i32> {
        self.add(None)
    }

    /// A new code of a class, which is an added one or one that the caller knows to be predefined.
    pub fn add_code(&mut self, class: i32) -> Result<i32> {
        if class > self.last_predefined && self.class(class) != Some(class) {
            return Err(error!(Arg, "{class} is not an error class"));
        }
        self.add(Some(class))
    }

    /// Sets the string of an added class or code.
    pub fn add_string(&mut self, code: i32, text: &str) -> Result<()> {
        self.entry(code)?.text = Some(text.into());
        Ok(())
    }

    /// Removes the string of an added class or code.
    pub fn remove_string(&mut self, code: i32) -> Result<()> {
        let text = self.entry(code)?.text.take();
        text.map(drop).ok_or_else(|| error!(Arg, "error code {code} has no string"))
    }

    /// Removes an added code that has no string.
    pub fn remove_code(&mut self, code: i32) -> Result<()> {
        if self.entry(code)?.class == code {
            return Err(error!(Arg, "{code} is an error class, not a code"));
        }
        self.remove(code)
    }

    /// Removes an added class that has neither a string nor codes.
    pub fn remove_class(&mut self, class: i32) -> Result<()> {
        if self.entry(class)?.class != class {
            return Err(error!(Arg, "{class} is an error code, not a class"));
        }
        if let Some((&code, _)) =
            self.added.iter().find(|&(&code, added)| added.class == class && code != class)
        {
            return Err(error!(Other, "error class {class} still has the code {code}"));
        }
        self.remove(class)
    }

    /// The class of an added class or code.
    pub fn class(&self, code: i32) -> Option<i32> {
        self.added.get(&code).map(|added| added.class)
    }

    /// The string of an added class or code, which is empty if none was set.
    pub fn text(&self, code: i32) -> Option<&str> {
        self.added.get(&code).map(|added| added.text.as_deref().unwrap_or_default())
    }

    fn add(&mut self, class: Option<i32>) -> Result<i32> {
        let code = self
            .last_used()
            .checked_add(1)
            .ok_or_else(|| error!(Other, "the error codes are used up"))?;
        self.added.insert(code, Added { class: class.unwrap_or(code), text: None });
        Ok(code)
    }

    fn remove(&mut self, code: i32) -> Result<()> {
        if self.entry(code)?.text.is_some() {
            return Err(error!(Other, "error code {code} still has a string"));
        }
        self.added.remove(&code);
        Ok(())
    }

    fn entry(&mut self, code: i32) -> Result<&mut Added> {
        self.added
            .get_mut(&code)
            .ok_or_else(|| error!(Arg, "{code} is not an error code that the program added"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_goes_only_after_its_codes_and_strings() {
        let mut codes = ErrorCodes::new(100);
        let class = codes.add_class().unwrap();
        let code = codes.add_code(class).unwrap();
        assert_eq!((class, code, codes.class(code)), (101, 102, Some(class)));
        assert!(codes.add_code(code).is_err() && codes.remove_code(class).is_err());
        codes.add_string(code, "torn").unwrap();
        assert!(codes.remove_class(class).is_err() && codes.remove_code(code).is_err());
        codes
            .remove_string(code)
            .and(codes.remove_code(code))
            .and(codes.remove_class(class))
            .unwrap();
        assert_eq!((codes.last_used(), codes.text(code)), (100, None));
    }
}
