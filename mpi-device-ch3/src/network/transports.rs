//! The setting that restricts the transports.

use mpi_adi::{Setting, SettingValue};

pub const TRANSPORTS: Setting<Transports> = Setting::new(
    "FERRY_TRANSPORTS",
    "shm,ib,tcp",
    "The transports that may be used. Without shm, every rank counts as a host of its own.",
);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Transports {
    pub shm: bool,
    pub ib: bool,
    pub tcp: bool,
}

impl SettingValue for Transports {
    const FORM: &str = "a list of shm, ib and tcp, with commas between";

    fn parse(text: &str) -> Option<Self> {
        let mut names = text.split(',').map(|name| name.trim().to_ascii_lowercase());
        names.try_fold(Self::default(), |chosen, name| match &*name {
            "shm" => Some(Self { shm: true, ..chosen }),
            "ib" => Some(Self { ib: true, ..chosen }),
            "tcp" => Some(Self { tcp: true, ..chosen }),
            _ => None,
        })
    }
}
