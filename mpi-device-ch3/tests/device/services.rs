//! Active messages, tasks, lanes and the helper thread.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use mpi_adi::{Buffer, ContextId, Device, Endpoint, Envelope, Mode, Pattern, Service, Step};
use mpi_device_ch3::Ch3;

use crate::{CONTEXT, bytes, drive, envelope, pair, tagged};

fn send_active(from: &Ch3, to: u32, tag: u32, head: &[u8], body: &[u8]) -> usize {
    // SAFETY: `body` is a slice.
    unsafe { from.send_active(Endpoint(to), Service::RMA, envelope(tag), head, Buffer::of(body)) }
}

#[test]
fn active_messages_keep_their_order_through_a_backlog_and_a_late_handler() {
    let (ranks, body) = (pair(2, &[]), bytes(Ch3::MAX_ACTIVE - 1, 0));
    let backlog = (0..40).map(|tag| send_active(&ranks[0], 1, tag, &[7], &body)).max().unwrap();
    assert!(backlog > 0 && backlog == ranks[0].backlog(Endpoint(1), CONTEXT));
    ranks[1].progress(CONTEXT);
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    ranks[1].serve(
        Service::RMA,
        Arc::new(move |_, message| {
            assert_eq!(
                (message.from, message.bytes.split_first()),
                (Endpoint(0), Some((&7, &*body)))
            );
            log.lock().unwrap().push(message.envelope.tag.0);
        }),
    );
    while ranks[0].progress(CONTEXT) | ranks[1].progress(CONTEXT) {}
    assert!(seen.lock().unwrap().iter().copied().eq(0..40));
    assert_eq!(ranks[0].backlog(Endpoint(1), CONTEXT), 0);
}

#[test]
fn the_helper_answers_for_a_rank_that_makes_no_call() {
    let ranks = pair(2, &[]);
    ranks[1].serve(
        Service::RMA,
        Arc::new(|device, message| {
            // SAFETY: `try_send` has finished with the bytes when it returns.
            assert!(unsafe {
                device.try_send(message.from, message.envelope, Buffer::of(message.bytes))
            });
        }),
    );
    ranks[1].need_helper().unwrap();
    for tag in 0..3 {
        std::thread::sleep(std::time::Duration::from_millis(5));
        send_active(&ranks[0], 1, tag, b"ec", b"ho");
        let mut echo = [0u8; 4];
        // SAFETY: the call returns once it has finished with `echo`.
        unsafe { ranks[0].receive(Some(Endpoint(1)), tagged(tag), Buffer::of_mut(&mut echo)) };
        assert_eq!(&echo, b"echo");
    }
    ranks[1].close();
}

#[test]
fn a_task_runs_until_it_is_done_and_may_add_another() {
    let ([device, _], turns) = (pair(2, &[]), Arc::new(AtomicU32::new(0)));
    let counter = turns.clone();
    device.spawn(Box::new(move |device| {
        let counter = counter.clone();
        device.spawn(Box::new(move |_| match counter.fetch_add(1, Ordering::Relaxed) {
            0..2 => Step::Advanced,
            _ => Step::Done,
        }));
        Step::Done
    }));
    (0..10).for_each(|_| _ = device.progress(CONTEXT));
    assert_eq!(turns.load(Ordering::Relaxed), 3);
}

#[test]
fn progress_on_one_lane_serves_the_others() {
    let (ranks, data, mut room) =
        (pair(2, &[("FERRY_SINGLE_COPY", "off")]), bytes(1 << 20, 0), vec![0u8; 1 << 20]);
    let envelope = Envelope { context: ContextId::new(9, 5), ..envelope(0) };
    // SAFETY: both vectors outlive the requests.
    let request = unsafe {
        ranks[0].start_send(Endpoint(1), envelope, Buffer::of(&data), Mode::Standard);
        ranks[1].start_receive(None, Pattern::exactly(&envelope), Buffer::of_mut(&mut room))
    };
    drive(&ranks, &ranks[1], request);
    assert_eq!(room, data);
}
