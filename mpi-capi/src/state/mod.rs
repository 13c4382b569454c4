//! Everything that the library keeps for the whole process.

mod attributes;
mod call_site;
mod checkpoints;
mod checks;
mod console;
pub mod counters;
mod datatypes;
mod device;
mod files;
mod handlers;
mod inquiries;
mod launch_info;
mod leaks;
mod lifecycle;
mod ops;
mod parent;
mod pools;
mod requests;
mod reserve;
pub mod settings;
mod stalls;
mod threadcomms;
mod twin;
mod view;
mod windows;

pub use attributes::*;
pub use call_site::call_site;
pub use checkpoints::may_be_saved;
pub use checks::{is_checked, veil_if_checked};
pub use datatypes::*;
pub use files::*;
pub use handlers::*;
pub use launch_info::*;
pub use lifecycle::*;
pub use ops::*;
pub use parent::*;
pub use pools::*;
pub use requests::*;
pub use reserve::require_memory;
pub use stalls::expect_strangers;
pub use threadcomms::*;
pub use view::note_probe;
pub use windows::*;

pub type Device = device::Chosen;
pub type Comm = mpi_core::Comm<Device>;
pub type Process = mpi_core::Process<Device>;
pub type Session = mpi_core::Session<Device>;

const HANDLE_SETTINGS: &[mpi_adi::Declaration] = &[
    INITIAL_ERRHANDLER.declaration,
    leaks::REPORT_LEAKS.declaration,
    checks::CHECK.declaration,
    inquiries::STATUS.declaration,
    stalls::DETECT_DEADLOCK.declaration,
];
