//! The chapter on files.

mod access;
mod handlers;
mod objects;
mod views;

pub use access::*;
pub use handlers::*;
pub use objects::*;
pub use views::*;
