//! What a device does with the frames that a network brings.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use mpi_adi::{
    Bootstrap, Buffer, Contact, Device, Directory, Endpoint, Header, HostId, Mode, Netmod,
    OtherJobs, ProcessName, Result, Secret, Settings,
};
use mpi_device_ch3::Ch3;
use mpi_netmod_tcp::Tcp;

use crate::{CONTEXT, bytes, drive, envelope, pair, tagged};

#[test]
fn messages_of_every_protocol_arrive_whole_or_truncated() {
    let devices = pair(2, &[("FERRY_TRANSPORTS", "tcp")]);
    let [sender, receiver] = &devices;
    assert_ne!(sender.host(Endpoint(0)), sender.host(Endpoint(1)));
    for len in [0, 1, 64 << 10, (64 << 10) + 1, 128 << 10, 3_000_001] {
        for (room, mode) in
            [(len + 1, Mode::Standard), (len, Mode::Synchronous), (len / 2, Mode::Standard)]
        {
            let (data, mut into) = (bytes(len, room), vec![0u8; room]);
            // SAFETY: both vectors outlive their requests.
            let (send, receive) = unsafe {
                let send = sender.start_send(Endpoint(1), envelope(1), Buffer::of(&data), mode);
                (send, receiver.start_receive(None, tagged(1), Buffer::of_mut(&mut into)))
            };
            let done = drive(&devices, receiver, receive);
            send.map(|send| drive(&devices, sender, send));
            assert_eq!((done.length, done.stored), (len, len.min(room)));
            assert!(into[..done.stored] == data[..done.stored]);
            assert!(into[done.stored..].iter().all(|&byte| byte == 0));
        }
    }
}

/// A job of one rank, which ends with a panic.
struct Lone;

impl Bootstrap for Lone {
    fn rank(&self) -> u32 {
        0
    }
    fn size(&self) -> u32 {
        1
    }
    fn job(&self) -> u64 {
        1
    }
    fn secret(&self) -> Result<Secret> {
        Ok(Secret([1; 32]))
    }
    fn hosts(&self) -> Result<Vec<HostId>> {
        Ok(vec![HostId(0)])
    }
    fn put(&self, _: &str, _: &[u8]) -> Result<()> {
        unreachable!("a lone rank publishes nothing")
    }
    fn barrier(&self) -> Result<()> {
        Ok(())
    }
    fn get(&self, _: u32, _: &str) -> Result<Vec<u8>> {
        unreachable!("a lone rank fetches nothing")
    }
    fn abort(&self, _: i32, message: &str) -> ! {
        std::panic::resume_unwind(Box::new(message.to_owned()))
    }
}

struct Only(Contact);

impl Directory for Only {
    fn contact(&self, _: Endpoint) -> Result<Contact> {
        Ok(self.0.clone())
    }
    fn endpoint(&self, _: ProcessName) -> Option<Endpoint> {
        None
    }
    fn lost(&self, _: Endpoint, cause: &str) {
        panic!("{cause}");
    }
}

#[test]
fn a_packet_that_no_device_would_send_ends_the_job() {
    let packets = [
        ("a message for another lane", 0, [1, 0, 0], 0),
        ("a message with a wildcard tag", 0, [0, u64::MAX << 32, 0], 0),
        ("the start of a message of 4 GiB", 2, [0, 0, u64::MAX << 32], 0),
        ("an offer of the wrong size", 4, [0; 3], 7),
        ("acceptance of nothing", 5, [1, 1, 1], 0),
        ("the end of nothing", 7, [1, 0, 0], 0),
        ("credit that was never taken", 11, [u64::MAX, 0, 0], 0),
        ("a long active message", 12, [0; 3], 40_000),
        ("a grant for nothing", 32, [1, 0, 0], 0),
        ("an unknown kind", 127, [0; 3], 0),
    ];
    for (what, kind, words, len) in packets {
        let device = Ch3::open(Arc::new(Lone), &Settings::default(), false).unwrap();
        let mut contact = device.card().unwrap().contact;
        // The port alone, which means the loopback interface.
        contact.address.truncate(2);
        let (name, secret) = (ProcessName { job: 2, rank: 0 }, contact.secret);
        let peer = Tcp::new(name, secret, Arc::new(Only(contact)), &Settings::default()).unwrap();
        assert!(peer.try_send_bytes(Endpoint(0), Header { kind, words }, &vec![0; len]));
        let ended = catch_unwind(AssertUnwindSafe(|| {
            for _ in 0..100_000 {
                peer.tend().unwrap();
                device.progress(CONTEXT);
                std::thread::sleep(std::time::Duration::from_micros(100));
            }
        }));
        let message = ended.expect_err(what).downcast::<String>().unwrap();
        assert!(message.ends_with("breaks the protocol"), "{what}: {message}");
    }
}
