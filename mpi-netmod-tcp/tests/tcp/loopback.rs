//! Members of one job talk to each other.

use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::{Duration, Instant};

use mpi_adi::{Endpoint, Event, Header, Netmod, Reach, Settings, Span};

use crate::job::{Member, job};

pub fn until(mut done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !done() {
        assert!(start.elapsed() < Duration::from_secs(100), "it never happened");
        thread::sleep(Duration::from_micros(50));
    }
}

/// Sends a frame whose payload follows from its number.
pub fn send(member: &Member, to: u32, number: u64) -> bool {
    let payload = vec![number as u8; (number * number * 7 % 9001) as usize];
    member.tcp.try_send_bytes(Endpoint(to), Header { kind: 1, words: [number; 3] }, &payload)
}

/// Polls once. `next` has the number that is due from each sender.
pub fn receive(member: &Member, next: &mut [u64]) {
    member.tcp.poll(&mut |event| {
        let Event::Frame { from, header, payload } = event else { panic!("{event:?}") };
        let number = next[from.index()];
        assert_eq!(header, Header { kind: 1, words: [number; 3] });
        assert!(payload == vec![number as u8; (number * number * 7 % 9001) as usize]);
        next[from.index()] += 1;
    });
}

pub fn await_frames(member: &Member, from: usize, numbers: std::ops::Range<u64>) {
    let mut next = [numbers.start; 4];
    until(|| {
        receive(member, &mut next);
        next[from] == numbers.end
    });
}

/// Everyone sends to everyone at once, so calls cross.
fn all_to_all(members: &[Member], frames: u64, between: impl Fn(&Member, u64) + Sync) {
    let run = |me: usize| {
        let mut next = vec![0; members.len()];
        next[me] = frames;
        for number in 0..frames {
            for to in (0..members.len()).filter(|&to| to != me) {
                until(|| {
                    send(&members[me], to as u32, number) || {
                        receive(&members[me], &mut next);
                        false
                    }
                });
            }
            between(&members[me], number);
        }
        until(|| {
            receive(&members[me], &mut next);
            next.iter().all(|&next| next == frames)
        });
        members[me].tcp.hang_up(None);
        until(|| {
            receive(&members[me], &mut next);
            members.iter().all(|member| member.tcp.is_drained())
        });
    };
    thread::scope(|scope| (0..members.len()).for_each(|me| _ = scope.spawn(move || run(me))));
}

#[test]
fn frames_arrive_in_order_among_few_and_among_many() {
    for _ in 0..5 {
        let (book, members) = job::<6>(&Settings::default());
        all_to_all(&members[..2], 1000, |_, _| {});
        all_to_all(&members, 100, |_, _| {});
        assert_eq!(*book.losses.lock().unwrap(), []);
    }
}

#[test]
fn hanging_up_in_the_middle_loses_nothing() {
    let (book, members) = job::<4>(&Settings::default());
    all_to_all(&members, 200, |member, number| {
        if number % 40 == 7 {
            member.tcp.hang_up(None);
        }
    });
    assert_eq!(*book.losses.lock().unwrap(), []);
}

#[test]
fn frames_leave_although_the_sender_never_calls_again() {
    let (_, [sender, receiver]) = job(&Settings::default());
    assert!(send(&sender, 1, 0));
    await_frames(&receiver, 0, 0..1);
    assert!((1..20).all(|number| send(&sender, 1, number)));
    await_frames(&receiver, 0, 1..20);
    let full = (20..).find(|&number| !send(&sender, 1, number)).unwrap();
    await_frames(&receiver, 0, 20..full);
}

#[test]
fn transfers_land_in_place() {
    let (_, [sender, first, second]) = job(&Settings::default());
    let sizes = [1, 17, 4064, 100_001, 256 << 10, (1 << 20) + 1, 9_000_003];
    let data: Vec<u8> = (0..9_000_100u32).map(|n| (n % 253) as u8).collect();
    let mut landed = Vec::new();
    for (token, len) in (0..).zip(sizes.into_iter().flat_map(|len| [len; 2])) {
        let (to, mut into) = (token as usize % 2, vec![0xee; len + 1]);
        let (source, target) = (&data[token as usize..][..len], into.as_mut_ptr() as usize);
        // SAFETY: both vectors are left alone until all events have come.
        unsafe {
            let landing = Span { address: target, len };
            let grant = [&first, &second][to].tcp.expect(Endpoint(0), landing, token).unwrap();
            let source = Span { address: source.as_ptr() as usize, len };
            assert!(sender.tcp.try_transfer(Endpoint(to as u32 + 1), grant, source, token));
        }
        landed.push((source, into));
    }
    let (mut sent, mut received) = (Vec::new(), Vec::new());
    until(|| {
        for member in [&sender, &first, &second] {
            member.tcp.poll(&mut |event| match event {
                Event::Sent(token) => sent.push(token),
                Event::Received(token) => received.push(token),
                Event::Frame { .. } => panic!("{event:?}"),
            });
        }
        sent.len() + received.len() == 2 * landed.len()
    });
    for mut tokens in [sent, received] {
        tokens.sort_unstable();
        assert!(tokens.into_iter().eq(0..landed.len() as u64));
    }
    assert!(landed.iter().all(|(source, into)| into.split_last() == Some((&0xee, source))));
}

#[test]
fn an_arrival_wakes_a_sleeper() {
    let (_, [sender, sleeper]) = job(&Settings::default());
    for number in 0..3 {
        sleeper.tcp.arm();
        let before = sleeper.wakes.load(SeqCst);
        assert!(send(&sender, 1, number));
        until(|| sleeper.wakes.load(SeqCst) > before);
        await_frames(&sleeper, 0, number..number + 1);
    }
}

#[test]
fn closing_delivers_the_last_frames_and_allows_a_new_address() {
    let (book, [leaver, stayer]) = job(&Settings::default());
    assert!(send(&stayer, 0, 0));
    let full = (0..).find(|&number| !send(&leaver, 1, number)).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| leaver.tcp.close());
        await_frames(&stayer, 0, 0..full);
        until(|| !stayer.tcp.poll(&mut |_| {}) && stayer.tcp.is_drained());
    });
    stayer.tcp.close();
    book.contacts.lock().unwrap()[0].address = leaver.tcp.listen(Reach::Host).unwrap();
    assert!(send(&stayer, 0, 5));
    await_frames(&leaver, 1, 5..6);
    assert_eq!(*book.losses.lock().unwrap(), []);
}

#[test]
fn a_peer_that_vanishes_is_lost() {
    let (book, [survivor, victim, late]) = job(&Settings::default());
    assert!(send(&survivor, 1, 0));
    await_frames(&victim, 0, 0..1);
    drop(victim);
    until(|| !survivor.tcp.poll(&mut |_| {}) && survivor.tcp.is_drained());
    assert!(send(&late, 1, 0));
    until(|| late.tcp.is_drained());
    let losses = book.losses.lock().unwrap();
    assert_eq!(losses[0], (Endpoint(1), "it closed the connection".into()));
    assert!(losses[1].1.starts_with("cannot connect to 127.0.0.1:"), "{losses:?}");
}

#[test]
fn a_peer_that_does_not_read_is_not_lost() {
    let (book, [sender, busy]) = job(&Settings::default().with("FERRY_TCP_TIMEOUT", "1"));
    let mut sent = 0;
    for _ in 0..25 {
        sent = (sent..).find(|&number| !send(&sender, 1, number)).unwrap();
        thread::sleep(Duration::from_millis(100));
    }
    await_frames(&busy, 0, 0..sent);
    assert_eq!(*book.losses.lock().unwrap(), []);
}
