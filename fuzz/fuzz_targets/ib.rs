//! Feeds junk to the check of a hello, and holds a ring to a list of the records written into it.
#![no_main]

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::{ProcessName, Secret};
use mpi_netmod_ib::hello::{Address, Hello};
use mpi_netmod_ib::ring::{self, Reader, Writer};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let me = (ProcessName::default(), &Address::default());
    assert!(Hello::verify(bytes, me, |_| [Secret([7; 32])]).is_none());

    let memory = [const { AtomicU64::new(0) }; ring::WORDS];
    let (mut writer, mut reader) = (Writer::default(), Reader::default());
    let (mut records, mut reports) = (VecDeque::new(), vec![0]);
    for &byte in bytes {
        let (lines, word) = (usize::from(byte) % ring::LONGEST + 1, u64::from_ne_bytes([byte; 8]));
        match byte >> 6 {
            0 => writer.learn(reports[reports.len().saturating_sub(lines)]),
            1 => {
                let Some((lines, word)) = records.pop_front() else { continue };
                (0..lines).for_each(|at| assert_eq!(reader.line(&memory, at), Some([word; 7])));
                reader.free(&memory, lines);
                reports.push(reader.tell());
            }
            _ => {
                let Some(offset) = writer.claim(lines) else { continue };
                let words = ring::seal(&[word; 7]).into_iter().cycle();
                for (room, word) in memory[offset / 8..][..lines * 8].iter().zip(words) {
                    assert_eq!(room.swap(word, Relaxed), 0);
                }
                records.push_back((lines, word));
            }
        }
    }
});
