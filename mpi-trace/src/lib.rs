#![doc = include_str!("../README.md")]

mod clocks;
mod error;
mod event;
mod log;
mod meetings;
mod messages;
mod perfetto;
mod profile;
mod replay;
mod ring;
mod step;

pub use clocks::{Clocks, Reading, now};
pub use error::Error;
pub use event::{Communicator, Event, Family, Receive, Send};
pub use log::{Block, Reader, VERSION, Writer};
pub use perfetto::{PERFETTO_START, Perfetto};
pub use profile::Profile;
pub use replay::{Replay, replay};
pub use ring::{Drain, Recorder};
pub use step::{Call, Cast, Message, Moment, Observer, Process, Step};
