//! Writes a replay in Perfetto's format of track events.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use crate::{Call, Cast, Message, Moment, Observer, Step};

// The numbers of fields and values in Perfetto's `perfetto_trace.proto`.
const TRACE_PACKET: u64 = 1;
const PACKET_TIMESTAMP: u64 = 8;
const PACKET_SEQUENCE_ID: u64 = 10;
const PACKET_TRACK_EVENT: u64 = 11;
const PACKET_TRACK_DESCRIPTOR: u64 = 60;
const TRACK_UUID: u64 = 1;
const TRACK_NAME: u64 = 2;
const TRACK_PARENT_UUID: u64 = 5;
const TRACK_CHILD_ORDERING: u64 = 11;
const TRACK_SIBLING_ORDER_RANK: u64 = 12;
const EXPLICIT_ORDERING: u64 = 3;
const EVENT_ANNOTATIONS: u64 = 4;
const EVENT_TYPE: u64 = 9;
const EVENT_TRACK_UUID: u64 = 11;
const EVENT_NAME: u64 = 23;
const EVENT_FLOW_IDS: u64 = 47;
const EVENT_TERMINATING_FLOW_IDS: u64 = 48;
const SLICE_BEGIN: u64 = 1;
const SLICE_END: u64 = 2;
const INSTANT: u64 = 3;
const ANNOTATION_UINT: u64 = 3;
const ANNOTATION_STRING: u64 = 6;
const ANNOTATION_NAME: u64 = 10;

/// How every export begins: a packet that only opens a sequence, whose number spells "Ferr".
pub const PERFETTO_START: &[u8] = b"\x0a\x08\x50\xf2\xe4\x95\xb3\x04\x68\x01";

/// The track that holds the others.
const ROOT: u64 = 1;
/// How many of a process's threads are kept in order, next to each other.
const ORDERED_THREADS: u32 = 256;

/// An observer that writes a track for each thread, a slice for each call and a flow for each message.
///
/// A flow joins two instants, `send` and `receive`, within the calls. Perfetto takes a flow's earlier
/// slice for its source, and a receive often begins before its send.
pub struct Perfetto<W> {
    sink: W,
    failure: Option<io::Error>,
    bytes: Encoder,
    tracks: FxHashMap<(usize, u32), u64>,
    flows: u64,
}

impl<W: Write> Perfetto<W> {
    /// Writes to `sink`, in small pieces.
    pub fn new(mut sink: W) -> Self {
        let failure = sink.write_all(PERFETTO_START).err();
        Self { sink, failure, bytes: Encoder::default(), tracks: FxHashMap::default(), flows: 0 }
    }

    /// Flushes the sink, and returns the first error in writing to it.
    pub fn finish(mut self) -> io::Result<()> {
        self.failure.map_or_else(|| self.sink.flush(), Err)
    }

    fn packet(&mut self, time: Option<u64>, field: u64, content: impl FnOnce(&mut Encoder)) {
        self.bytes.0.clear();
        self.bytes.nested(TRACE_PACKET, |packet| {
            time.into_iter().for_each(|time| packet.number(PACKET_TIMESTAMP, time));
            packet.number(PACKET_SEQUENCE_ID, 1);
            packet.nested(field, content);
        });
        if self.failure.is_none() {
            self.failure = self.sink.write_all(&self.bytes.0).err();
        }
    }

    fn track(&mut self, cast: &Cast, Moment { process, thread, .. }: Moment) -> u64 {
        if let Some(&uuid) = self.tracks.get(&(process, thread)) {
            return uuid;
        }
        if self.tracks.is_empty() {
            self.packet(None, PACKET_TRACK_DESCRIPTOR, |track| {
                track.number(TRACK_UUID, ROOT);
                track.text(TRACK_NAME, &cast.command);
                track.number(TRACK_CHILD_ORDERING, EXPLICIT_ORDERING);
            });
        }
        let uuid = ROOT + 1 + self.tracks.len() as u64;
        self.tracks.insert((process, thread), uuid);
        let title = cast.title(process);
        let name = match thread {
            0 => format!("{title} on {}", cast.host(process)),
            _ => format!("{title}, thread {thread}"),
        };
        let place = process as u32 * ORDERED_THREADS + thread.min(ORDERED_THREADS - 1);
        self.packet(None, PACKET_TRACK_DESCRIPTOR, |track| {
            track.number(TRACK_UUID, uuid);
            track.text(TRACK_NAME, &name);
            track.number(TRACK_PARENT_UUID, ROOT);
            track.number(TRACK_SIBLING_ORDER_RANK, place.into());
        });
        uuid
    }

    fn event(&mut self, cast: &Cast, moment: Moment, kind: u64, rest: impl FnOnce(&mut Encoder)) {
        let track = self.track(cast, moment);
        self.packet(Some(moment.time), PACKET_TRACK_EVENT, |event| {
            event.number(EVENT_TYPE, kind);
            event.number(EVENT_TRACK_UUID, track);
            rest(event);
        });
    }

    fn call(&mut self, cast: &Cast, call: &Call) {
        self.event(cast, call.start, SLICE_BEGIN, |event| {
            event.text(EVENT_NAME, &cast.names[call.name].0);
            call.bytes.into_iter().for_each(|bytes| event.note_number("bytes", bytes));
            call.communicator.iter().for_each(|name| event.note_text("communicator", name));
        });
        if call.returned {
            self.event(cast, Moment { time: call.end, ..call.start }, SLICE_END, |_| {});
        }
    }

    fn message(&mut self, cast: &Cast, message: &Message) {
        self.flows += 1;
        let (flow, rank) = (self.flows, |process: usize| cast.processes[process].rank.into());
        self.event(cast, message.sent, INSTANT, |event| {
            event.text(EVENT_NAME, "send");
            event.note_number("to", rank(message.to));
            event.note_number("tag", message.tag.into());
            event.note_number("bytes", message.bytes);
            event.note_text("communicator", &message.communicator);
            message.received.iter().for_each(|_| event.fixed(EVENT_FLOW_IDS, flow));
        });
        if let Some(received) = message.received {
            // Only clocks that contradict each other put it earlier, and Perfetto would drop the flow.
            let received = Moment { time: received.time.max(message.sent.time), ..received };
            self.event(cast, received, INSTANT, |event| {
                event.text(EVENT_NAME, "receive");
                event.note_number("from", rank(message.sent.process));
                event.fixed(EVENT_TERMINATING_FLOW_IDS, flow);
            });
        }
    }
}

impl<W: Write> Observer for Perfetto<W> {
    fn see(&mut self, cast: &Cast, step: &Step) {
        match *step {
            Step::Call(call) => self.call(cast, call),
            Step::Message(message) => self.message(cast, message),
            Step::Mark(moment, number) => self.event(cast, moment, INSTANT, |event| {
                event.text(EVENT_NAME, &format!("mark {number}"))
            }),
            Step::Access { .. } | Step::Wait { .. } | Step::Delay(_) => {}
        }
    }
}

/// A message of protocol buffers.
#[derive(Default)]
struct Encoder(Vec<u8>);

impl Encoder {
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    fn number(&mut self, field: u64, value: u64) {
        self.varint(field << 3);
        self.varint(value);
    }

    fn fixed(&mut self, field: u64, value: u64) {
        self.varint(field << 3 | 1);
        self.0.extend(value.to_le_bytes());
    }

    fn nested(&mut self, field: u64, content: impl FnOnce(&mut Self)) {
        self.varint(field << 3 | 2);
        let start = self.0.len();
        content(self);
        let length = self.0.len() - start;
        self.varint(length as u64);
        self.0[start..].rotate_left(length);
    }

    fn text(&mut self, field: u64, text: &str) {
        self.nested(field, |inner| inner.0.extend(text.as_bytes()));
    }

    fn note_number(&mut self, name: &str, value: u64) {
        self.nested(EVENT_ANNOTATIONS, |note| {
            note.text(ANNOTATION_NAME, name);
            note.number(ANNOTATION_UINT, value);
        });
    }

    fn note_text(&mut self, name: &str, value: &str) {
        self.nested(EVENT_ANNOTATIONS, |note| {
            note.text(ANNOTATION_NAME, name);
            note.text(ANNOTATION_STRING, value);
        });
    }
}
