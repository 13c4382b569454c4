//! Channels, segments and single copy, through the public interface.

use std::collections::VecDeque;

use mpi_adi::{ErrorClass, Header, Span};
use mpi_shm::{Flow, Host, HostMemory, MAX_PAYLOAD};
use proptest::prelude::*;

fn hosts(ranks: u16) -> Vec<Host> {
    let memory = HostMemory::create(ranks.into()).unwrap();
    (0..ranks).map(|index| Host::join(memory.clone(), index)).collect()
}

fn lengths() -> impl Strategy<Value = usize> {
    prop_oneof![8 => 0..100usize, 1 => 0..=MAX_PAYLOAD, 1 => Just(MAX_PAYLOAD)]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 16,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    /// There are more senders than private rings, and polls are rare enough for rings to fill.
    #[test]
    fn channels_behave_as_queues(steps in prop::collection::vec((0..21usize, lengths()), 1500)) {
        let hosts = hosts(20);
        let mut senders: Vec<_> = hosts.iter().map(|host| host.sender(3, 0)).collect();
        let mut inbox = hosts[0].inbox(3);
        let mut model = vec![VecDeque::new(); 20];
        let mut poll = |model: &mut [VecDeque<_>]| {
            inbox.poll(|frame| {
                let expected = model[usize::from(frame.source)].pop_front();
                assert_eq!(Some((frame.header, frame.payload.to_vec())), expected);
                Flow::Taken
            })
        };
        for (number, (source, len)) in steps.into_iter().enumerate() {
            let frame = (Header { kind: 1, words: [number as u64, 2, 3] }, vec![number as u8; len]);
            match senders.get_mut(source) {
                None => poll(&mut model).unwrap(),
                Some(sender) if model.iter().all(VecDeque::is_empty) => {
                    prop_assert!(sender.try_send_bytes(frame.0, &frame.1));
                    model[source].push_back(frame);
                }
                Some(sender) => {
                    let sent = sender.try_send_bytes(frame.0, &frame.1);
                    model[source].extend(sent.then_some(frame));
                }
            }
        }
        (0..30).for_each(|_| poll(&mut model).unwrap());
        prop_assert!(model.iter().all(VecDeque::is_empty));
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
