//! Runs a script on an arena and on a list of messages, for the property test and the fuzzer.

use std::collections::BTreeMap;
use std::ptr::NonNull;

use mpi_bsend::{ALIGN, Arena, Error, OVERHEAD};

const GUARD: usize = 32;
const UNTOUCHED: u8 = 0xff;

/// The messages whose sends are not over, by their numbers.
#[derive(Default)]
struct Model(BTreeMap<usize, NonNull<[u8]>>);

impl Model {
    fn pattern(number: usize) -> u8 {
        (number % 251) as u8
    }

    /// Ends a send, which must have found its bytes as they were written.
    fn finish(&mut self, number: usize) {
        // SAFETY: the arena has not been told that this send is over.
        let bytes = unsafe { self.0.remove(&number).unwrap().as_ref() };
        assert!(
            bytes.iter().all(|&byte| byte == Self::pattern(number)),
            "{number} was overwritten"
        );
    }

    fn held(&self) -> usize {
        self.0.values().map(|bytes| bytes.len()).sum()
    }
}

/// The first three bytes of `script` choose the buffer, and each further three an operation.
pub fn check(script: &[u8]) {
    let Some((&[skew, low, high], script)) = script.as_chunks().0.split_first() else { return };
    let (start, capacity) =
        (GUARD + usize::from(skew % 16), usize::from(u16::from_le_bytes([low, high % 32])));
    let automatic = skew >= 224;
    let mut memory = vec![UNTOUCHED; start + capacity + GUARD];
    let mut arena = match automatic {
        true => Arena::automatic(),
        false => Arena::new(&mut memory[start..][..capacity]),
    };
    let mut model = Model::default();
    let (mut pending, mut active) = (Vec::new(), Vec::new());
    let mut mark = (arena.mark(), 0);
    for (number, &[op, a, b]) in script.iter().enumerate() {
        let pick = usize::from(u16::from_le_bytes([a, b]));
        let finished = |send: &mut usize| !model.0.contains_key(send);
        match op % 8 {
            0..=2 => {
                let (held, messages) = (model.held(), model.0.len());
                let room = capacity.checked_sub(held + (messages + 1) * OVERHEAD);
                let len = if op >= 224 { room.unwrap_or(0) } else { pick % (4 << (op / 8 % 10)) };
                match arena.reserve(len, finished) {
                    Ok(mut message) => {
                        assert_eq!((message.len(), message.as_ptr().addr() % ALIGN), (len, 0));
                        assert!(
                            automatic || held + len <= 2 * capacity,
                            "the heap is a bounded help"
                        );
                        message.fill(Model::pattern(number));
                        model.0.insert(number, message.as_non_null());
                        pending.push((number, message));
                    }
                    Err(error) => {
                        assert!(!automatic && room < Some(len), "{len} bytes fit by the standard");
                        assert_eq!(error, Error::Full { len, capacity, messages, held });
                    }
                }
            }
            3..=5 if !pending.is_empty() => {
                let (number, message) = pending.swap_remove(pick % pending.len());
                if op < 32 {
                    model.finish(number);
                    arena.release(message);
                } else {
                    arena.activate(message, number);
                    active.push(number);
                }
            }
            3..=6 if !active.is_empty() => model.finish(active.swap_remove(pick % active.len())),
            7 if a < 64 => mark = (arena.mark(), number),
            7 => {
                assert_eq!(arena.flush(mark.0, finished), model.0.range(..mark.1).next().is_none());
                assert_eq!(arena.messages(), model.0.len());
            }
            _ => {}
        }
    }
    pending.into_iter().for_each(|(number, message)| arena.activate(message, number));
    while let Some((&number, _)) = model.0.first_key_value() {
        arena = arena.detach().expect_err("a send is under way");
        model.finish(number);
    }
    arena.reclaim(|_| true);
    if let Some(buffer) = arena.buffer().filter(|_| capacity >= 2 * ALIGN) {
        // Everything has merged again, or this would not be inside the buffer.
        let whole = arena.reserve(capacity - 2 * ALIGN, |_| true).unwrap();
        assert!(whole.as_ptr().addr().wrapping_sub(buffer.addr().get()) < ALIGN);
        arena.release(whole);
    }
    assert_eq!(
        arena.detach().unwrap().map(|buffer| buffer.len()),
        (!automatic).then_some(capacity)
    );
    assert!(
        memory[..start].iter().chain(&memory[start + capacity..]).all(|&byte| byte == UNTOUCHED)
    );
}
