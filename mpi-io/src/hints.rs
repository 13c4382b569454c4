//! The hints that change how a file is accessed.

use mpi_core::Info;

/// The values that a hint may give a size or a count.
const NUMBERS: std::ops::RangeInclusive<u64> = 1..=1 << 30;

/// Whether to use an optimisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Policy {
    Automatic,
    Enable,
    Disable,
}

impl Policy {
    const NAMES: [(Self, &str); 3] =
        [(Self::Automatic, "automatic"), (Self::Enable, "enable"), (Self::Disable, "disable")];
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Hints {
    /// Bytes of the file that an aggregator handles at a time.
    pub window: u64,
    pub aggregators: u64,
    pub aggregate_reads: Policy,
    pub aggregate_writes: Policy,
    pub sieve: Policy,
    /// Bytes of the file that a rank sieves at a time.
    pub sieve_window: u64,
    pub permissions: u32,
    pub sync_on_close: bool,
    pub ranks: u64,
    pub hosts: u64,
}

impl Hints {
    /// One host works from its page cache and likes windows that fit the processor's. Several
    /// share a file server, which likes few clients and large requests.
    pub fn new(ranks: u64, hosts: u64) -> Self {
        Self {
            window: if hosts == 1 { 512 << 10 } else { 16 << 20 },
            aggregators: if hosts == 1 { ranks.min(16) } else { hosts },
            aggregate_reads: Policy::Automatic,
            aggregate_writes: Policy::Automatic,
            sieve: Policy::Automatic,
            sieve_window: if hosts == 1 { 128 << 10 } else { 4 << 20 },
            permissions: 0o666,
            sync_on_close: true,
            ranks,
            hosts,
        }
    }

    /// Takes the hints that it knows. As the standard allows, it ignores the others, and values
    /// that make no sense.
    pub fn update(&mut self, info: &Info) {
        let get = |key| info.get(key).map(str::trim);
        if let Some(enable) = info.flag("collective_buffering") {
            let policy = if enable { Policy::Automatic } else { Policy::Disable };
            (self.aggregate_reads, self.aggregate_writes) = (policy, policy);
        }
        for (key, policy) in self.policies() {
            let named =
                |name: &&(_, &str)| get(key).is_some_and(|text| text.eq_ignore_ascii_case(name.1));
            *policy = Policy::NAMES.iter().find(named).map_or(*policy, |name| name.0);
        }
        for (key, number) in self.numbers() {
            *number = get(key)
                .and_then(|text| text.parse().ok())
                .filter(|n| NUMBERS.contains(n))
                .unwrap_or(*number);
        }
        self.aggregators = self.aggregators.min(self.ranks);
        let permissions = get("file_perm").and_then(|text| u32::from_str_radix(text, 8).ok());
        self.permissions = permissions.filter(|&bits| bits <= 0o777).unwrap_or(self.permissions);
        self.sync_on_close = info.flag("ferry_sync_on_close").unwrap_or(self.sync_on_close);
    }

    /// The hints in force.
    pub fn report(mut self) -> Vec<(&'static str, String)> {
        let buffering = [self.aggregate_reads, self.aggregate_writes] != [Policy::Disable; 2];
        let mut all = vec![
            ("collective_buffering", buffering.to_string()),
            ("ferry_sync_on_close", self.sync_on_close.to_string()),
        ];
        all.extend(self.numbers().map(|(key, number)| (key, number.to_string())));
        all.extend(
            self.policies().map(|(key, policy)| (key, Policy::NAMES[*policy as usize].1.into())),
        );
        all
    }

    fn policies(&mut self) -> [(&'static str, &mut Policy); 3] {
        [
            ("romio_cb_read", &mut self.aggregate_reads),
            ("romio_cb_write", &mut self.aggregate_writes),
            ("romio_ds_read", &mut self.sieve),
        ]
    }

    fn numbers(&mut self) -> [(&'static str, &mut u64); 3] {
        [
            ("cb_buffer_size", &mut self.window),
            ("cb_nodes", &mut self.aggregators),
            ("ind_rd_buffer_size", &mut self.sieve_window),
        ]
    }
}
