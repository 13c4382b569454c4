//! Info objects: ordered pairs of keys and values.

use mpi_adi::{Result, error};

/// Keys with values, in the order in which the keys were first set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Info(Vec<(String, String)>);

impl Info {
    /// The bytes that a key can have.
    pub const MAX_KEY: usize = 255;
    /// The bytes that a value can have.
    pub const MAX_VALUE: usize = 1024;

    /// An object without keys.
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    /// Fails unless `key` could be set.
    pub fn check_key(key: &str) -> Result<()> {
        let (len, most) = (key.len(), Self::MAX_KEY);
        if len == 0 || len > most {
            return Err(error!(InfoKey, "a key has 1 to {most} bytes, not {len}"));
        }
        Ok(())
    }

    /// Adds a key, or replaces its value.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        Self::check_key(key)?;
        let (len, most) = (value.len(), Self::MAX_VALUE);
        if len > most {
            return Err(error!(
                InfoValue,
                "the value of {key:?} has {len} bytes, more than {most}"
            ));
        }
        self.put(key, value);
        Ok(())
    }

    /// [`set`](Self::set) for a pair that is known to fit.
    pub(crate) fn put(&mut self, key: &str, value: &str) {
        match self.position(key) {
            Some(index) => value.clone_into(&mut self.0[index].1),
            None => self.0.push((key.into(), value.into())),
        }
    }

    /// The value of a key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.position(key).map(|index| self.0[index].1.as_str())
    }

    /// The value of a key, if it is `true` or `false`.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.trim().to_ascii_lowercase().parse().ok()
    }

    /// Removes a key, which must be there.
    pub fn delete(&mut self, key: &str) -> Result<()> {
        Self::check_key(key)?;
        let index =
            self.position(key).ok_or_else(|| error!(InfoNokey, "there is no key {key:?}"))?;
        self.0.remove(index);
        Ok(())
    }

    /// The keys with their values.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.0.iter().position(|(known, _)| known == key)
    }
}
