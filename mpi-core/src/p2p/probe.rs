//! Looking at a message before receiving it.

use mpi_adi::{Buffer, Claim, Completion, Device, Pattern, Result, Tag};

use super::address::Origin;
use crate::Comm;
use crate::request::{Request, Source, Status};

/// A message that a matched probe has reserved: no other receive can get it.
#[derive(Debug, PartialEq, Eq)]
#[must_use = "the message is lost unless it is received"]
pub struct Message(Option<Claim>);

impl Message {
    /// `MPI_MESSAGE_NO_PROC`: what a probe for `MPI_PROC_NULL` finds.
    pub const NONE: Self = Self(None);

    /// `MPI_Imrecv`.
    ///
    /// # Safety
    /// See [the module](super). `device` must be the one that found the message.
    pub unsafe fn start_receive_raw<D: Device>(self, device: &D, into: Buffer<'_>) -> Request<D> {
        // SAFETY: the caller's promise.
        self.0.map(|claim| unsafe { device.start_receive_claimed(claim, into) }).into()
    }
}

impl<D: Device> Comm<D> {
    /// `MPI_Probe`: waits for a message, and describes it. A `tag` of `None` is `MPI_ANY_TAG`.
    pub fn probe(&self, from: impl Into<Source>, tag: Option<Tag>) -> Result<Status> {
        let Some(origin) = self.origin(from.into(), tag)? else { return Ok(Status::NO_MESSAGE) };
        Ok(describe(self.wait_for(origin, D::probe)))
    }

    /// `MPI_Iprobe`.
    pub fn try_probe(&self, from: impl Into<Source>, tag: Option<Tag>) -> Result<Option<Status>> {
        Ok(match self.origin(from.into(), tag)? {
            Some(origin) => self.look_for(origin, D::probe).map(describe),
            None => Some(Status::NO_MESSAGE),
        })
    }

    /// `MPI_Mprobe`: waits for a message, and reserves it.
    pub fn claim(&self, from: impl Into<Source>, tag: Option<Tag>) -> Result<(Message, Status)> {
        let origin = self.origin(from.into(), tag)?;
        Ok(origin.map_or(NOTHING, |origin| claimed(self.wait_for(origin, D::claim))))
    }

    /// `MPI_Improbe`.
    pub fn try_claim(
        &self,
        from: impl Into<Source>,
        tag: Option<Tag>,
    ) -> Result<Option<(Message, Status)>> {
        let origin = self.origin(from.into(), tag)?;
        Ok(origin.map_or(Some(NOTHING), |origin| self.look_for(origin, D::claim).map(claimed)))
    }

    #[inline(always)]
    fn look<T>(&self, origin: Origin, find: impl Fn(&D, Pattern) -> Option<T>) -> Option<T> {
        if self.must_defer(origin) {
            return self.look_past_deferred(origin, find);
        }
        find(self.device(), origin.pattern)
    }

    fn wait_for<T>(&self, origin: Origin, find: impl Fn(&D, Pattern) -> Option<T>) -> T {
        let (device, context) = (self.device(), origin.pattern.context());
        self.look(origin, &find).unwrap_or_else(|| {
            device.expect(origin.from, context);
            device.wait_until(context, || self.look(origin, &find))
        })
    }

    fn look_for<T>(&self, origin: Origin, find: impl Fn(&D, Pattern) -> Option<T>) -> Option<T> {
        self.look(origin, &find).or_else(|| {
            if origin.is_spread && origin.from.is_none() {
                self.contexts().for_each(|context| _ = self.device().progress(context));
            } else {
                self.device().progress(origin.pattern.context());
            }
            self.look(origin, &find)
        })
    }
}

const NOTHING: (Message, Status) = (Message::NONE, Status::NO_MESSAGE);

fn describe(found: Completion) -> Status {
    Status::of_message(&found.envelope, found.length)
}

fn claimed((claim, found): (Claim, Completion)) -> (Message, Status) {
    (Message(Some(claim)), describe(found))
}
