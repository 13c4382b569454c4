//! The keys under which attributes are stored.

use mpi_handles::{Handle, Kind, Pool, Ref, Storage};

/// What a keyval does when an object with its attribute is duplicated or loses the attribute.
///
/// No lock is held during a callback, so it may use any list or keyval, its own included.
pub trait Callbacks {
    /// How a callback is told which object it is about.
    type Owner: Copy;
    /// The value of an attribute. Its `clone` must not use the list.
    type Value: Clone;
    /// How a callback fails.
    type Error;

    /// The value for a duplicate of `owner`, or `None` to leave the duplicate without one.
    fn copy(
        &self,
        owner: Self::Owner,
        key: Handle,
        value: &Self::Value,
    ) -> Result<Option<Self::Value>, Self::Error>;

    /// `Some` if [`copy`](Self::copy) does nothing but clone the value (`true`) or return `None`
    /// (`false`). A list of such keyvals is copied in one step.
    fn fixed_copy(&self) -> Option<bool> {
        None
    }

    /// Whether [`delete`](Self::delete) does nothing. A list of such keyvals is cleared in one step.
    fn ignores_delete(&self) -> bool {
        false
    }

    /// Releases what `value` stands for. After a failure the attribute stays.
    fn delete(
        &self,
        owner: Self::Owner,
        key: Handle,
        value: &Self::Value,
    ) -> Result<(), Self::Error>;
}

/// Why a key cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    /// The key names no keyval, or there is no room for another.
    #[error(transparent)]
    Handle(#[from] mpi_handles::Error),
    /// The keyval was made for another kind of object.
    #[error("the keyval {key} was made for a {made_for}, not a {used_on}")]
    Mismatch {
        /// The keyval.
        key: Handle,
        /// The kind given to [`Keyvals::create`].
        made_for: Kind,
        /// The kind of the object at hand.
        used_on: Kind,
    },
    /// A predefined attribute can only be read.
    #[error("the keyval {0} is predefined and can only be read")]
    Predefined(Handle),
}

/// Why a list could not be changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error<E> {
    /// The key cannot be used.
    #[error(transparent)]
    Key(#[from] KeyError),
    /// A copy callback failed.
    #[error("the copy callback of the keyval {0} failed: {1}")]
    Copy(Handle, E),
    /// A delete callback failed.
    #[error("the delete callback of the keyval {0} failed: {1}")]
    Delete(Handle, E),
}

pub(crate) struct Keyval<C> {
    kind: Kind,
    pub callbacks: C,
}

/// All keyvals of a program. A freed keyval lives, and can be used, while an attribute has it.
pub struct Keyvals<C>(Pool<Keyval<C>>);

impl<C> Keyvals<C> {
    /// No keyvals.
    pub const fn new() -> Self {
        Self(Pool::new(Kind::Keyval))
    }

    /// Makes a keyval for objects of `kind`.
    pub fn create(&self, kind: Kind, callbacks: C) -> Result<Handle, KeyError> {
        Ok(self.0.insert(Keyval { kind, callbacks })?)
    }

    /// Lets the keyval die with its last attribute. Until then, freeing it again does nothing.
    pub fn free(&self, kind: Kind, key: Handle) -> Result<(), KeyError> {
        let _alive = self.acquire(kind, key)?;
        // Since the keyval is alive, this fails only if it was freed before.
        drop(self.0.remove(key));
        Ok(())
    }

    /// Shows `visit` the callbacks of a keyval of any kind.
    pub fn inspect<R>(&self, key: Handle, visit: impl FnOnce(&C) -> R) -> Result<R, KeyError> {
        Ok(visit(&self.0.acquire_lingering(key)?.callbacks))
    }

    /// The keyvals that were not freed.
    pub fn handles(&self) -> Vec<Handle> {
        self.0.handles()
    }

    pub(crate) fn acquire(&self, kind: Kind, key: Handle) -> Result<Ref<'_, Keyval<C>>, KeyError> {
        if key.storage() == Storage::Builtin && key.kind() == Some(Kind::Keyval) {
            return Err(KeyError::Predefined(key));
        }
        let keyval = self.0.acquire_lingering(key)?;
        if keyval.kind != kind {
            return Err(KeyError::Mismatch { key, made_for: keyval.kind, used_on: kind });
        }
        Ok(keyval)
    }
}

impl<C> Default for Keyvals<C> {
    fn default() -> Self {
        Self::new()
    }
}
