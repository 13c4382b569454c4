"""Check a trace strictly against Perfetto's own schema and rules, and count its slices and flows."""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace, TrackEvent

data = Path(sys.argv[1]).read_bytes()
trace = Trace.FromString(data)
size = trace.ByteSize()
trace.DiscardUnknownFields()
assert trace.ByteSize() == size == len(data), "a field or a value is not in the schema"

assert trace.packet[0].sequence_flags == trace.packet[0].SEQ_INCREMENTAL_STATE_CLEARED
tracks, events = {}, []
for packet in trace.packet[1:]:
    assert packet.trusted_packet_sequence_id
    if packet.HasField("track_descriptor"):
        track = packet.track_descriptor
        assert track.uuid and track.uuid not in tracks and track.name
        assert not track.HasField("parent_uuid") or track.parent_uuid in tracks
        tracks[track.uuid] = track.name
    else:
        assert packet.HasField("timestamp") and packet.track_event.track_uuid in tracks
        events.append((packet.timestamp, packet.track_event))

# As the trace processor does: a stable sort by time, a stack for each track, and a flow from the
# first slice that names it to the one that ends it.
stacks, flows, counts, flights = defaultdict(list), {}, Counter(), []
for time, event in sorted(events, key=lambda pair: pair[0]):
    stack = stacks[event.track_uuid]
    notes = {note.name: getattr(note, note.WhichOneof("value")) for note in event.debug_annotations}
    rank = int(tracks[event.track_uuid].split("rank ")[1].replace(",", " ").split()[0])
    if event.type == TrackEvent.TYPE_SLICE_END:
        stack.pop()
        continue
    assert event.name and event.type in (TrackEvent.TYPE_SLICE_BEGIN, TrackEvent.TYPE_INSTANT)
    if event.type == TrackEvent.TYPE_SLICE_BEGIN:
        stack.append(event.name)
    counts[f"slices {event.name}"] += 1
    if event.name.startswith("MPI_") and "bytes" in notes:
        counts[f"bytes {event.name}"] += notes["bytes"]
    for flow in event.flow_ids:
        assert flow not in flows
        flows[flow] = (time, rank, stack[-1], notes)
    for flow in event.terminating_flow_ids:
        left, sender, call, sent = flows.pop(flow)
        assert (notes["from"], rank) == (sender, sent["to"])
        about = f"tag {sent['tag']}, {sent['bytes']} bytes, {sent['communicator']}"
        counts[f"flows {call} to {stack[-1]}: {about}"] += 1
        flights.append(time - left)

assert not flows, "a flow has no end"
assert all(flight > 0 for flight in flights), "a message arrived before it left"
assert not events or max(time for time, _ in events) < 600e9, "the clocks are not aligned"
counts.update(f"unfinished {name}" for stack in stacks.values() for name in stack)
counts["tracks"] = len(stacks)
for what, count in sorted(counts.items()):
    print(f"{what}: {count}")
