//! What the process keeps for its requests and matched messages.

use std::collections::VecDeque;

use mpi_adi::ContextId;
use mpi_core::p2p::Message;
use mpi_core::request::Bookmark;
use mpi_handles::{BiasedLock, Kind, Pool};

use super::{Device, Handler};

pub type Request = mpi_core::request::Request<Device>;

/// A request that does not fit its handle.
pub static REQUESTS: Pool<Request> = Pool::new(Kind::Request);

pub static MESSAGES: Pool<Message> = Pool::new(Kind::Message);

/// Where the last search of a long list of requests stopped.
pub static BOOKMARK: Bookmark = Bookmark::new();

/// The handlers of the communicators freed last, for the requests that outlive them.
static RETIRED: BiasedLock<VecDeque<(ContextId, Handler)>> = BiasedLock::new(VecDeque::new());
const MOST_RETIRED: usize = 1024;

/// Remembers the handler of a freed communicator, unless it is the default.
#[inline]
pub fn retire(context: ContextId, handler: Handler) {
    if !matches!(handler, Handler::Default | Handler::Fatal) {
        let mut retired = RETIRED.lock();
        retired.truncate(MOST_RETIRED - 1);
        retired.push_front((context, handler));
    }
}

pub fn retired(context: ContextId) -> Option<Handler> {
    RETIRED
        .lock()
        .iter()
        .find(|entry| entry.0.number() == context.number())
        .map(|entry| entry.1.clone())
}
