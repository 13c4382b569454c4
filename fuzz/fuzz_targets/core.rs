//! Feeds any text to the reader of port names, and holds ranges of ranks to a list.
#![no_main]

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use mpi_adi::{Card, Endpoint, ErrorClass};
use mpi_core::{Group, RankRange, ThreadJob};
use mpi_device_ch3::Ch3;

fn check_port_names(bytes: &[u8]) {
    let card = Card::decode(bytes);
    if let Some(card) = card.as_ref().filter(|card| card.host_name.len() <= 64) {
        assert!(bytes.starts_with(&card.encode()));
    }
    let encoded = format!("ferry:{}", URL_SAFE_NO_PAD.encode(bytes));
    let closed = ThreadJob::new(1).run(Ch3::threads, |process| {
        let raw = process.close_port(&String::from_utf8_lossy(bytes));
        Ok([raw, process.close_port(&encoded)].map(|result| result.expect_err("none is open")))
    });
    let [raw, encoded] = &closed.expect("the job runs")[0];
    assert_eq!([raw.class(), encoded.class()], [ErrorClass::Port; 2]);
    assert_eq!(encoded.cause().contains("is not a port name"), card.is_none());
}

/// Near zero, or near either end of an `int`.
fn number(byte: u8) -> i32 {
    match byte as i8 {
        byte @ 120.. => i32::MAX - 127 + i32::from(byte),
        byte @ ..-120 => i32::MIN + 128 + i32::from(byte),
        byte => byte.into(),
    }
}

fn check_ranges(size: u8, triples: &[[u8; 3]]) {
    let group: Group = (0..size.into()).map(Endpoint).collect();
    let numbers = triples.iter().take(4).map(|triple| triple.map(number));
    let ranges: Vec<_> =
        numbers.map(|[first, last, stride]| RankRange { first, last, stride }).collect();
    let (included, excluded) = (group.include_ranges(&ranges), group.exclude_ranges(&ranges));
    assert_eq!(included.is_ok(), excluded.is_ok());
    let (Ok(included), Ok(excluded)) = (included, excluded) else { return };
    let mut listed = vec![];
    for range in ranges {
        let [mut rank, last, stride] = [range.first, range.last, range.stride].map(i64::from);
        while (last - rank) * stride.signum() >= 0 {
            listed.push(Endpoint(rank.try_into().expect("a rank is not negative")));
            rank += stride;
        }
    }
    assert!(included.endpoints().eq(listed.iter().copied()));
    assert!(excluded.endpoints().eq(group.endpoints().filter(|each| !listed.contains(each))));
    for member in group.endpoints() {
        let place = listed.iter().position(|&each| each == member);
        assert_eq!(included.rank_of(member).map(|rank| rank.index()), place);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| match input {
    [0..128, bytes @ ..] => check_port_names(bytes),
    [size, triples @ ..] => check_ranges(size - 128, triples.as_chunks().0),
    [] => {}
});
