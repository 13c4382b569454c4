//! Times the logging of a call, and the replay of an exchange of messages.

use std::os::fd::AsFd;

use criterion::{Criterion, Throughput};
use mpi_trace::{
    Block, Communicator, Drain, Event, Family, Profile, Receive, Recorder, Replay, Send,
};

const SEND: Event = Event::Send(Send { slot: 0, to: 0, tag: 7, bytes: 4096 });
const CALLS: u64 = 10_000;

fn call(recorder: &mut Recorder, detail: &Event) {
    let lapse = recorder.lapse();
    recorder.log(&Event::Enter { lapse, name: 1 }).unwrap();
    recorder.log(detail).unwrap();
    let lapse = recorder.lapse();
    recorder.log(&Event::Leave { lapse }).unwrap();
}

fn main() {
    let (mut drain, descriptor) = Drain::new().unwrap();
    let mut recorder = Recorder::claim(descriptor.as_fd()).unwrap();
    let mut criterion = Criterion::default().configure_from_args();
    let mut group = criterion.benchmark_group("events");
    group.throughput(Throughput::Elements(3 * CALLS));
    group.bench_function("log and drain", |b| {
        b.iter(|| {
            (0..CALLS).for_each(|_| call(&mut recorder, &SEND));
            drain.take()
        })
    });

    let world = Communicator { slot: 0, context: 0, rank: 0, leader: 0, members: 1, name: "world" };
    recorder.log(&Event::Name { number: 1, family: Family::Messages, text: "call" }).unwrap();
    recorder.log(&Event::Communicator(world)).unwrap();
    for order in 0..CALLS / 2 {
        call(&mut recorder, &SEND);
        call(
            &mut recorder,
            &Event::Receive(Receive { context: 0, source: 0, tag: 7, bytes: 4096, order, age: 0 }),
        );
    }
    let bytes = drain.take();
    let job = Block::Job { time: 0, command: "", hosts: vec![0] };
    let blocks = [Block::Host(""), job, Block::Events { job: 0, rank: 0, bytes: &bytes }];
    group.bench_function("replay into a profile", |b| {
        b.iter(|| {
            let (mut replay, mut profile) = (Replay::default(), Profile::default());
            blocks.iter().for_each(|block| replay.feed(block, &mut profile).unwrap());
            profile
        })
    });
    group.finish();
    criterion.final_summary();
}
