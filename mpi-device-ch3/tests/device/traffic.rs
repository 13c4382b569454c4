//! Holds two-way traffic between two devices to a list of what was sent.

use mpi_adi::{
    Buffer, ContextId, Device, Endpoint, Envelope, Mode, Pattern, Poll, Rank, Request, Settings,
    Tag,
};
use mpi_device_ch3::Ch3;

const CONTEXT: ContextId = ContextId::new(1, 0);

#[derive(Default)]
struct Direction {
    sent: Vec<(Vec<u8>, Option<Request>)>,
    received: Vec<(Vec<u8>, Request)>,
}

impl Direction {
    /// Receives the oldest message that has no receive yet, into a buffer `short` of its length.
    fn post(&mut self, device: &Ch3, from: usize, short: usize) {
        let Some((message, _)) = self.sent.get(self.received.len()) else { return };
        let mut room = vec![0; message.len().saturating_sub(short)];
        let (from, pattern) = (Some(Endpoint(from as u32)), Pattern::new(CONTEXT, None, None));
        // SAFETY: the vector is kept until the request is complete.
        let request = unsafe { device.start_receive(from, pattern, Buffer::of_mut(&mut room)) };
        self.received.push((room, request));
    }
}

/// The first byte chooses the settings. Each further two are a send, a receive or progress.
pub fn check(script: &[u8]) {
    let Some((&choice, script)) = script.split_first() else { return };
    let either = |bit: u8, values: [&'static str; 2]| values[usize::from(choice >> bit & 1)];
    let settings = Settings::default()
        .with("FERRY_HOST_CPUS", either(0, ["2", "1"]))
        .with("FERRY_UNEXPECTED_MEMORY", either(1, ["32M", "0"]))
        .with("FERRY_SINGLE_COPY", either(2, ["on", "off"]));
    let devices = Ch3::threads(2, &settings).unwrap();
    let (mut directions, period): ([Direction; 2], Vec<u8>) =
        (Default::default(), (1..252).collect());
    let pattern = period.repeat(1100);
    for (number, &[what, size]) in script.as_chunks().0.iter().enumerate() {
        let (from, to, size) = (usize::from(what & 1), usize::from(!what & 1), usize::from(size));
        match what >> 1 & 7 {
            action @ 0..3 => {
                let len = [size / 4, size * 8, size * 90, size * size * 4][usize::from(what >> 6)];
                let message = pattern[number % 251..][..len].to_vec();
                let mode =
                    if action == 0 && what & 16 != 0 { Mode::Synchronous } else { Mode::Standard };
                let tag = Tag(directions[from].sent.len() as u32);
                let (to, envelope) = (Endpoint(to as u32), Envelope::new(CONTEXT, Rank(0), tag));
                // SAFETY: the vector is kept until the request is complete.
                let request =
                    unsafe { devices[from].start_send(to, envelope, Buffer::of(&message), mode) };
                directions[from].sent.push((message, request));
            }
            3..6 => directions[from].post(&devices[to], from, size.saturating_sub(240)),
            _ => _ = devices[to].progress(CONTEXT),
        }
    }
    let finish = |device: &Ch3, request| loop {
        match device.test(request) {
            Poll::Ready(completion) => return completion,
            poll => assert_eq!(poll, Poll::Pending),
        }
        devices.iter().for_each(|device| _ = device.progress(CONTEXT));
    };
    for (from, direction) in directions.iter_mut().enumerate() {
        (0..direction.sent.len()).for_each(|_| direction.post(&devices[1 - from], from, 0));
        for (tag, ((message, send), (room, receive))) in
            (0..).zip(direction.sent.iter().zip(&direction.received))
        {
            let done = finish(&devices[1 - from], *receive);
            assert_eq!((done.envelope.tag, done.length), (Tag(tag), message.len()));
            assert!(message.starts_with(room), "message {tag} of rank {from} differs");
            send.map(|send| finish(&devices[from], send));
        }
    }
}
