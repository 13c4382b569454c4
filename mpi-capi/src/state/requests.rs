//! The requests and matched messages that need an object.

use mpi_core::p2p::Message;
use mpi_core::request::Bookmark;
use mpi_handles::{Kind, Pool};

use super::Device;

pub type Request = mpi_core::request::Request<Device>;

/// A request that does not fit its handle.
pub static REQUESTS: Pool<Request> = Pool::new(Kind::Request);

pub static MESSAGES: Pool<Message> = Pool::new(Kind::Message);

/// Where the last search of a long list of requests stopped.
pub static BOOKMARK: Bookmark = Bookmark::new();
