//! Holds the channels of a host to plain queues.

use std::collections::VecDeque;

use mpi_adi::Header;
use mpi_shm::{Flow, Host, HostMemory, MAX_PAYLOAD};

/// More than a receiver has private rings.
const SENDERS: u8 = 20;

/// Each three bytes of the script are a send or, rarely enough for rings to fill, a poll.
pub fn check(script: &[u8]) {
    let memory = HostMemory::create(SENDERS.into()).unwrap();
    let hosts: Vec<_> =
        (0..SENDERS).map(|index| Host::join(memory.clone(), index.into())).collect();
    let mut senders: Vec<_> = hosts.iter().map(|host| host.sender(3, 0)).collect();
    let mut inbox = hosts[0].inbox(3);
    let mut model = vec![VecDeque::new(); SENDERS.into()];
    let mut poll = |model: &mut [VecDeque<_>]| {
        let mut any = false;
        let polled = inbox.poll(|frame| {
            let expected = model[usize::from(frame.source)].pop_front();
            assert_eq!(Some((frame.header, frame.payload.to_vec())), expected);
            any = true;
            Flow::Taken
        });
        polled.unwrap();
        any
    };
    for (number, &[who, low, high]) in script.as_chunks().0.iter().enumerate() {
        let source = usize::from(who % (SENDERS + 1));
        let Some(sender) = senders.get_mut(source) else {
            poll(&mut model);
            continue;
        };
        let len = MAX_PAYLOAD
            .min(usize::from(low) * usize::from(high.saturating_sub(200)).pow(2).max(1) / 2);
        let frame = (Header { kind: 1, words: [number as u64, 2, 3] }, vec![number as u8; len]);
        if sender.try_send_bytes(frame.0, &frame.1) {
            model[source].push_back(frame);
        } else {
            assert!(model.iter().any(|queue| !queue.is_empty()), "an empty ring had no room");
        }
    }
    // A poll that finds only the announcement of a private ring shows no frame.
    while poll(&mut model) || poll(&mut model) {}
    assert!(model.iter().all(VecDeque::is_empty));
}
