//! The ring's lines and the hello.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use mpi_adi::{ProcessName, Secret};
use mpi_netmod_ib::hello::{Address, Hello};
use mpi_netmod_ib::ring::{self, Plain, Reader};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_line_is_read_only_once_its_last_byte_is_placed(
        plain: Plain,
        order in Just(Vec::from_iter(0..64_usize)).prop_shuffle(),
    ) {
        let (line, ring) = (ring::seal(&plain), [const { AtomicU64::new(0) }; ring::WORDS]);
        for byte in order {
            prop_assert_eq!(Reader::default().line(&ring, 0), None);
            ring[byte / 8].fetch_or(line[byte / 8] & 0xff << (byte % 8 * 8), Relaxed);
        }
        prop_assert_eq!(Reader::default().line(&ring, 0), Some(plain));
    }
}

#[test]
fn a_hello_is_good_for_one_secret_and_one_receiver() {
    let (hello, secret) = (Hello { attempt: 3, pair: 17, ..Hello::default() }, Secret([1; 32]));
    let (name, address) = (ProcessName { job: 5, rank: 1 }, Address::default());
    let datagram = hello.sign(secret, (name, &address));
    let verify = |datagram: &[u8], me| Hello::verify(datagram, me, |_| [Secret([2; 32]), secret]);
    assert_eq!(verify(&datagram, (name, &address)), Some((hello, secret)));

    let reopened = Address { nonce: [1; 12], ..address };
    assert_eq!(verify(&datagram, (name, &reopened)), None);
    assert_eq!(verify(&datagram, (ProcessName { rank: 2, ..name }, &address)), None);
    assert_eq!(verify(&hello.sign(Secret([3; 32]), (name, &address)), (name, &address)), None);
    for at in 0..datagram.len() {
        let mut changed = datagram.clone();
        changed[at] ^= 1;
        assert_eq!(verify(&changed, (name, &address)), None);
        assert_eq!(verify(&datagram[..at], (name, &address)), None);
    }
}
