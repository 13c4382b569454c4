//! The ring into which a peer writes short records by RDMA.
//!
//! Verbs promises no order in which the bytes of a write are placed, so a flag at a record's end
//! proves nothing. Here every byte is its own flag: free bytes are zero, and each written byte has
//! its top bit set. A line of eight words carries seven, whose top bits travel in the eighth.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// The lines that may be in use at a time.
const LINES: u16 = 256;
/// The most lines that a record has.
pub const LONGEST: usize = 10;
/// The size of a ring in words. A record that starts near the end runs on instead of wrapping.
pub const WORDS: usize = (LINES as usize + LONGEST) * 8;

const TOP_BITS: u64 = 0x8080_8080_8080_8080;

/// What one line carries.
pub type Plain = [u64; 7];
/// A line as it is written.
pub type Line = [u64; 8];

/// The line that carries `plain`.
#[inline]
pub fn seal(plain: &Plain) -> Line {
    let mut line = [TOP_BITS; 8];
    for (index, word) in plain.iter().enumerate() {
        line[index] |= word;
        line[7] |= (word & TOP_BITS) >> (index + 1);
    }
    line
}

/// What a line carries, once all of its bytes have come.
#[inline]
fn unseal(line: &[AtomicU64]) -> Option<Plain> {
    // Each byte vouches for itself, so the loads need no order.
    let line: Line = std::array::from_fn(|index| line[index].load(Relaxed));
    (line.iter().fold(TOP_BITS, |all, word| all & word) == TOP_BITS).then(|| {
        std::array::from_fn(|index| line[index] & !TOP_BITS | line[7] << (index + 1) & TOP_BITS)
    })
}

fn first_word(count: u16) -> usize {
    usize::from(count % LINES) * 8
}

/// The sender's count of lines.
#[derive(Debug, Default)]
pub struct Writer {
    written: u16,
    freed: u16,
}

impl Writer {
    /// Takes room for a record, and returns its offset in bytes.
    #[inline]
    pub fn claim(&mut self, lines: usize) -> Option<usize> {
        let (start, end) = (self.written, self.written.wrapping_add(lines as u16));
        (lines <= LONGEST && end.wrapping_sub(self.freed) <= LINES).then(|| {
            self.written = end;
            first_word(start) * 8
        })
    }

    /// Learns what [`Reader::tell`] has returned. Reports may overtake each other.
    #[inline]
    pub fn learn(&mut self, freed: u16) {
        if freed.wrapping_sub(self.freed) <= self.written.wrapping_sub(self.freed) {
            self.freed = freed;
        }
    }
}

/// The receiver's count of lines. A ring is [`WORDS`] long, and starts as zeros.
#[derive(Debug, Default)]
pub struct Reader {
    freed: u16,
    told: u16,
}

impl Reader {
    /// Line `index` of the next record, if it is all there.
    #[inline]
    pub fn line(&self, ring: &[AtomicU64], index: usize) -> Option<Plain> {
        let line = &ring[first_word(self.freed) + index * 8..][..8];
        if line[0].load(Relaxed) == 0 { None } else { unseal(line) }
    }

    /// Frees the next record.
    #[inline]
    pub fn free(&mut self, ring: &[AtomicU64], lines: usize) {
        ring[first_word(self.freed)..][..lines * 8].iter().for_each(|word| word.store(0, Relaxed));
        self.freed = self.freed.wrapping_add(lines as u16);
    }

    /// Whether the writer should be told even if nothing else goes its way.
    #[inline]
    pub fn owes_report(&self) -> bool {
        self.freed.wrapping_sub(self.told) >= LINES / 2
    }

    /// What the writer is to learn.
    #[inline]
    pub fn tell(&mut self) -> u16 {
        self.told = self.freed;
        self.told
    }
}
