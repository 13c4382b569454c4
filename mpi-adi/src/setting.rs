//! Settings: `FERRY_*` variables, each declared once beside its use.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use crate::{Error, ErrorClass, Result};

/// The values that a rank was given.
#[derive(Clone, Debug, Default)]
pub struct Settings(BTreeMap<String, String>);

impl Settings {
    /// The `FERRY_*` variables of this process.
    pub fn from_env() -> Self {
        let ours =
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"FERRY_"));
        Self(
            ours.map(|(name, value)| {
                (name.to_string_lossy().into(), value.to_string_lossy().into())
            })
            .collect(),
        )
    }

    /// The same with one value set.
    #[must_use]
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    /// Every name that has a value.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The text that is in force for a setting. An empty variable counts as unset.
    pub fn text(&self, setting: &Declaration) -> &str {
        let given = self.0.get(setting.name).map(|text| text.trim());
        given.filter(|text| !text.is_empty()).unwrap_or(setting.default)
    }
}

/// What a user can learn about a setting. Each crate lists its own in a `SETTINGS` constant.
#[derive(Clone, Copy, Debug)]
pub struct Declaration {
    /// The variable's name.
    pub name: &'static str,
    /// Its default, as a user would write it.
    pub default: &'static str,
    /// What it does, in a sentence or two.
    pub help: &'static str,
}

/// A setting whose value is a `T`.
#[derive(Debug)]
pub struct Setting<T> {
    /// Its name, default and help.
    pub declaration: Declaration,
    value: PhantomData<fn() -> T>,
}

impl<T: SettingValue> Setting<T> {
    /// Declares a setting.
    pub const fn new(name: &'static str, default: &'static str, help: &'static str) -> Self {
        Self { declaration: Declaration { name, default, help }, value: PhantomData }
    }

    /// Its value, or an error that names the variable and says what it takes.
    pub fn get(&self, settings: &Settings) -> Result<T> {
        let (name, text) = (self.declaration.name, settings.text(&self.declaration));
        T::parse(text).ok_or_else(|| {
            Error::new(ErrorClass::Arg, format_args!("{name} is {text:?}, but must be {}", T::FORM))
        })
    }
}

/// A type that a [`Setting`] can have.
pub trait SettingValue: Sized {
    /// Completes "it must be ...".
    const FORM: &str;

    /// The value that `text` spells.
    fn parse(text: &str) -> Option<Self>;
}

impl SettingValue for bool {
    const FORM: &str = "1 or 0 (or on/off, yes/no, true/false)";

    fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "1" | "on" | "yes" | "true" => Some(true),
            "0" | "off" | "no" | "false" => Some(false),
            _ => None,
        }
    }
}

impl SettingValue for usize {
    const FORM: &str = "a whole number, which K, M or G may follow";

    fn parse(text: &str) -> Option<Self> {
        let (digits, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let scale = match unit.to_ascii_uppercase().as_str() {
            "" => 1,
            "K" | "KB" | "KIB" => 1 << 10,
            "M" | "MB" | "MIB" => 1 << 20,
            "G" | "GB" | "GIB" => 1 << 30,
            _ => return None,
        };
        digits.trim_end().parse::<usize>().ok()?.checked_mul(scale)
    }
}

impl SettingValue for String {
    const FORM: &str = "text";

    fn parse(text: &str) -> Option<Self> {
        Some(text.into())
    }
}

/// `auto` leaves the choice to Ferry.
impl<T: SettingValue> SettingValue for Option<T> {
    const FORM: &str = T::FORM;

    fn parse(text: &str) -> Option<Self> {
        if text.eq_ignore_ascii_case("auto") { Some(None) } else { T::parse(text).map(Some) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_people_type_them() {
        const SIZE: Setting<usize> = Setting::new("FERRY_SIZE", "1", "");
        let read = |text| SIZE.get(&Settings::default().with("FERRY_SIZE", text));
        for (text, value) in [("", 1), ("64", 64), (" 2k\r", 2048), ("3 MiB", 3 << 20)] {
            assert_eq!(read(text), Ok(value));
        }
        for text in ["-1", "1.5M", "many", "99999999999999G"] {
            assert!(read(text).unwrap_err().cause().starts_with("FERRY_SIZE is \""));
        }
    }
}
