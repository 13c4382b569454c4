//! The requests that other layers make.

use std::cell::Cell;
use std::thread;

use mpi_adi::{ErrorClass, Result, error};
use mpi_core::request::{Bookmark, Request, RequestsMut, Slot, Status, Turn, View};
use mpi_device_ch3::Ch3;

use crate::run;

#[test]
fn a_promise_is_kept_from_another_thread_or_fails_its_request() {
    run(1, |world| {
        let (device, (mut request, promise)) = (world.device(), Request::promised(world.context()));
        assert_eq!(request.test(device), None);
        thread::scope(|scope| {
            scope.spawn(|| promise.fulfil(device, Ok(Status::of_bytes(3))));
            assert_eq!(request.wait(device), Ok(Status::of_bytes(3)));
        });
        assert_eq!(request.wait(device), Ok(Status::EMPTY));

        let (mut abandoned, _) = Request::promised(world.context());
        assert_eq!(abandoned.wait(device).unwrap_err().context(), Some(world.context()));
        Ok(())
    });
}

#[test]
fn a_persistent_request_reports_each_round_and_survives_a_failed_one() {
    run(1, |world| {
        let (device, context, mut rounds) = (world.device(), world.context(), 0);
        let mut request = Request::persistent(context, move |device| {
            rounds += 1;
            let (mut turns, bytes) = (0..3, rounds);
            Ok(Request::spawn(device, context, move |_| match turns.next() {
                Some(_) => Turn::Advanced,
                None if bytes == 2 => Turn::Done(Err(error!(Io, "the second round fails"))),
                None => Turn::Done(Ok(Status::of_bytes(bytes))),
            }))
        });
        for expected in [Ok(1), Err(ErrorClass::Io), Ok(3)] {
            request.start(device)?;
            assert_eq!(request.start(device).unwrap_err().class(), ErrorClass::Request);
            let ended = request.wait(device);
            assert_eq!(
                ended.map(|status| status.bytes).map_err(|failure| failure.error().class()),
                expected
            );
        }
        request.free(device)
    });
}

struct Counted<'a>(Request<Ch3>, &'a Cell<usize>);

impl Slot<Ch3> for Counted<'_> {
    fn view(&self) -> Result<View<'_, Ch3>> {
        self.1.update(|looks| looks + 1);
        self.0.view()
    }

    fn clear(&mut self) {
        self.0.clear();
    }
}

#[test]
fn waiting_for_any_of_many_takes_a_few_looks_each_in_either_direction() {
    const MANY: usize = 2000;
    run(1, |world| {
        for order in [(0..MANY).collect::<Vec<_>>(), (0..MANY).rev().collect()] {
            let (device, looks, mark) = (world.device(), Cell::new(0), Bookmark::new());
            let pairs = (0..MANY).map(|_| Request::promised(world.context()));
            let (mut slots, promises): (Vec<_>, Vec<_>) =
                pairs.map(|(request, promise)| (Counted(request, &looks), promise)).unzip();
            for index in order {
                promises[index].fulfil(device, Ok(Status::of_bytes(index)));
                assert_eq!(
                    slots.wait_any(device, &mark)?,
                    Some((index, Ok(Status::of_bytes(index))))
                );
            }
            assert_eq!(slots.wait_any(device, &mark)?, None);
            assert!(looks.get() <= 5 * MANY, "{looks:?}");
        }
        Ok(())
    });
}
