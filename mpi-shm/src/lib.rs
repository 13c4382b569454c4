#![doc = include_str!("../README.md")]

mod bell;
mod file;
mod home;
mod host;
mod inbox;
mod layout;
mod pace;
mod patience;
mod ring;
mod segment;
mod sender;
mod single_copy;
mod sync;
mod tray;
mod turns;
mod yields;

pub use bell::Bell;
pub use home::Home;
pub use host::Host;
pub use inbox::{Flow, Inbox, Receiver};
pub use layout::{HostMemory, MAX_PAYLOAD};
pub use patience::{Look, Patience, Temper};
pub use ring::Frame;
pub use sender::Sender;
pub use yields::Yields;
