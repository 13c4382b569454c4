//! The address on a card, which has a part for each of a rank's networks.

/// Goes before the length of an InfiniBand part. A TCP address starts with a port, which is not zero.
const MARK: [u8; 2] = [0, 0];

/// A part is empty if the rank has no such network.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    pub ib: &'a [u8],
    pub tcp: &'a [u8],
}

impl Parts<'_> {
    pub fn join(self) -> Vec<u8> {
        match self.ib.len() {
            0 => self.tcp.into(),
            len => [&MARK[..], &[len as u8], self.ib, self.tcp].concat(),
        }
    }
}

pub fn split(address: &[u8]) -> Parts<'_> {
    let marked = address.strip_prefix(&MARK).and_then(<[u8]>::split_first);
    let both = marked.and_then(|(&len, rest)| rest.split_at_checked(len.into()));
    let (ib, tcp) = both.unwrap_or((&[], address));
    Parts { ib, tcp }
}
