//! Channels, segments and single copy, through the public interface.

mod model;

use mpi_adi::{Buffer, ErrorClass, Header, Span};
use mpi_shm::{Flow, Frame, Host, HostMemory, Inbox, Sender};
use proptest::prelude::*;

fn hosts(ranks: u16) -> Vec<Host> {
    let memory = HostMemory::create(ranks.into()).unwrap();
    (0..ranks).map(|index| Host::join(memory.clone(), index)).collect()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn channels_behave_as_queues(script in prop::collection::vec(any::<u8>(), 4500)) {
        model::check(&script);
    }
}

#[test]
fn trays_change_hands_with_their_messages() {
    let hosts = hosts(2);
    let mut ends = [0, 1].map(|me| (hosts[me].sender(0, 1 - me as u16), hosts[me].inbox(0)));
    let drain = |inbox: &mut Inbox| {
        let mut bytes = Vec::<u8>::new();
        let mut sink = |frame: Frame<'_>| {
            assert_eq!(frame.header.kind, 7);
            bytes.extend(frame.payload);
            Flow::Taken
        };
        (0..2).for_each(|_| inbox.poll(&mut sink).unwrap());
        bytes
    };
    let header = |_| Header { kind: 7, words: [0; 3] };
    let hand_over = |sender: &mut Sender, bytes: &[u8]| {
        // SAFETY: it is a slice.
        unsafe { sender.try_hand_over(Buffer::of(bytes), 1000, header) }
    };
    assert!(!hand_over(&mut ends[0].0, &[1]), "trays come with private rings");
    for (sender, _) in &mut ends {
        (0..20).for_each(|_| assert!(sender.try_send_bytes(header(0), &[])));
    }
    let mut held = [1, 1];
    for (number, from) in [0, 1, 1, 1, 0, 0, 0, 1, 0, 1].into_iter().enumerate() {
        let message: Vec<u8> = (0..777 * (number + 1)).map(|at| (at + number) as u8).collect();
        let went = hand_over(&mut ends[from].0, &message);
        assert_eq!(went, held[from] > 0);
        assert_eq!(drain(&mut ends[1 - from].1), if went { message } else { vec![] });
        (held[from], held[1 - from]) =
            (held[from] - i32::from(went), held[1 - from] + i32::from(went));
    }
}

#[test]
fn a_segment_lives_as_long_as_any_holder() {
    let hosts = hosts(2);
    let made = hosts[0].create_segment(5000).unwrap();
    let (id, attached) = (made.id(), hosts[1].attach_segment(made.id()).unwrap());
    // SAFETY: the byte is within both mappings, and no other thread has them.
    let seen = unsafe {
        made.as_ptr().add(4999).write(7);
        drop(made);
        attached.as_ptr().add(4999).read()
    };
    assert_eq!(seen, 7);
    assert!(hosts[0].attach_segment(mpi_adi::SegmentId { len: 4999, ..id }).is_err());
    drop(attached);
    assert!(hosts[0].attach_segment(id).is_err());
    assert_eq!(hosts[0].create_segment(1 << 55).err().unwrap().class(), ErrorClass::NoMem);
}

#[test]
fn single_copy_takes_more_spans_than_the_kernel_does() {
    let hosts = hosts(2);
    let (source, mut target): (Vec<u16>, _) = ((0..6000).collect(), vec![0u16; 3000]);
    let even = |i: usize| Span { address: source.as_ptr() as usize + 4 * i, len: 2 };
    let remote: Vec<_> = (0..3000).map(even).collect();
    let local = [Span { address: target.as_mut_ptr() as usize, len: 6000 }];
    // SAFETY: `local` is `target`.
    let read = || unsafe { hosts[0].read_remote(1, &local, &remote) };
    assert_eq!(read(), hosts[0].can_reach(1));
    if hosts[0].can_reach(1) {
        assert!(target.iter().copied().eq((0..6000).step_by(2)));
    }
    hosts[0].forgo_single_copy();
    assert!(!read());
}
