//! The settings of the InfiniBand netmod, which libmpi lists even if it never opens that library.

use crate::{Declaration, Setting};

/// `FERRY_IB_DEVICE`.
pub const DEVICE: Setting<Option<String>> = Setting::new(
    "FERRY_IB_DEVICE",
    "auto",
    "The verbs device, as in mlx5_0. By default InfiniBand goes before RoCE, then the fastest port.",
);
/// `FERRY_IB_PORT`.
pub const PORT: Setting<Option<usize>> =
    Setting::new("FERRY_IB_PORT", "auto", "The device's port, counted from 1.");
/// `FERRY_IB_GID_INDEX`.
pub const GID_INDEX: Setting<Option<usize>> = Setting::new(
    "FERRY_IB_GID_INDEX",
    "auto",
    "The port's GID. By default RoCE takes one of version 2 with an IPv4 address, if there is one.",
);
/// `FERRY_IB_BUFFERS`.
pub const BUFFERS: Setting<usize> = Setting::new(
    "FERRY_IB_BUFFERS",
    "16M",
    "The registered buffers that a rank may grow to, for sending and again for receiving.",
);
/// `FERRY_IB_CREDITS`.
pub const CREDITS: Setting<usize> = Setting::new(
    "FERRY_IB_CREDITS",
    "32",
    "How many receive buffers of 8K one peer may fill before the rank has emptied them.",
);
/// `FERRY_IB_RINGS`.
pub const RINGS: Setting<usize> = Setting::new(
    "FERRY_IB_RINGS",
    "16",
    "How many of the busiest peers write their short messages into rings that the rank polls.",
);
/// `FERRY_IB_TIMEOUT`.
pub const TIMEOUT: Setting<usize> = Setting::new(
    "FERRY_IB_TIMEOUT",
    "8",
    "The seconds for which a peer's adapter may fail to answer before the peer counts as lost.",
);

/// All of them.
pub const SETTINGS: &[Declaration] = &[
    DEVICE.declaration,
    PORT.declaration,
    GID_INDEX.declaration,
    BUFFERS.declaration,
    CREDITS.declaration,
    RINGS.declaration,
    TIMEOUT.declaration,
];
