//! Runs a script on attribute lists and on plain vectors, for the property test and the fuzzer.

use std::cell::RefCell;
use std::collections::BTreeSet;

use mpi_attr::{Attributes, Callbacks, Handle, Keyvals, Kind};

const LISTS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Call {
    Copy(usize, Handle, u32),
    Delete(usize, Handle, u32),
}

/// Callbacks that log their calls, and fail or decline as the bits of `mood` say.
struct Logged<'a> {
    log: &'a RefCell<Vec<Call>>,
    mood: u8,
}

fn copy_of(mood: u8, value: u32) -> Result<Option<u32>, ()> {
    if mood.is_multiple_of(16) { Err(()) } else { Ok((mood % 4 != 1).then_some(value + 1)) }
}

fn deletable(mood: u8, value: u32) -> bool {
    mood < 224 || value.is_multiple_of(2)
}

impl Callbacks for Logged<'_> {
    type Owner = usize;
    type Value = u32;
    type Error = ();

    fn copy(&self, owner: usize, key: Handle, &value: &u32) -> Result<Option<u32>, ()> {
        self.log.borrow_mut().push(Call::Copy(owner, key, value));
        copy_of(self.mood, value)
    }

    fn delete(&self, owner: usize, key: Handle, &value: &u32) -> Result<(), ()> {
        self.log.borrow_mut().push(Call::Delete(owner, key, value));
        deletable(self.mood, value).then_some(()).ok_or(())
    }
}

#[derive(Clone, Copy)]
struct Key {
    handle: Handle,
    mood: u8,
    kind: Kind,
}

#[derive(Default)]
struct Model {
    lists: [Vec<(Key, u32)>; LISTS],
    freed: BTreeSet<Handle>,
    log: Vec<Call>,
}

impl Model {
    fn position(&self, list: usize, key: Key) -> Option<usize> {
        self.lists[list].iter().position(|(other, _)| other.handle == key.handle)
    }

    fn usable(&self, key: Key) -> bool {
        let used = (0..LISTS).any(|list| self.position(list, key).is_some());
        key.kind == Kind::Comm && (used || !self.freed.contains(&key.handle))
    }

    fn delete(&mut self, list: usize, key: Key, regardless: bool) -> bool {
        let Some(at) = self.position(list, key) else { return true };
        let value = self.lists[list][at].1;
        self.log.push(Call::Delete(list, key.handle, value));
        if regardless || deletable(key.mood, value) {
            self.lists[list].remove(at);
        }
        deletable(key.mood, value)
    }

    fn set(&mut self, list: usize, key: Key, value: u32) -> bool {
        self.delete(list, key, false).then(|| self.lists[list].push((key, value))).is_some()
    }

    fn clear(&mut self, list: usize, regardless: bool) -> bool {
        let mut fine = true;
        while let Some(&(key, _)) = self.lists[list].last().filter(|_| fine || regardless) {
            fine &= self.delete(list, key, regardless);
        }
        fine
    }

    fn copy(&mut self, from: usize, to: usize) -> bool {
        let fine = self.lists[from].clone().into_iter().all(|(key, value)| {
            self.log.push(Call::Copy(from, key.handle, value));
            copy_of(key.mood, value).is_ok_and(|new| new.is_none_or(|new| self.set(to, key, new)))
        });
        if !fine {
            self.clear(to, true);
        }
        fine
    }
}

/// Each three bytes of `script` are an operation. Results and callbacks must match the model's.
pub fn check(script: &[u8]) {
    let log = RefCell::default();
    let keyvals = Keyvals::new();
    let lists = [(); LISTS].map(|()| Attributes::new(&keyvals, Kind::Comm));
    let create = |kind, mood| Key {
        handle: keyvals.create(kind, Logged { log: &log, mood }).unwrap(),
        mood,
        kind,
    };
    let mut keys = vec![create(Kind::Datatype, 2)];
    let mut model = Model::default();
    for &[op, a, b] in script.as_chunks().0 {
        let (at, value) = (usize::from(op / 16) % LISTS, u32::from(b));
        let (list, next) = (&lists[at], (at + 1) % LISTS);
        let key = keys[keys.len() - 1 - usize::from(a) % keys.len()];
        let usable = model.usable(key);
        match op % 16 {
            0 | 1 => keys.push(create(Kind::Comm, b)),
            2 if keys.len() < 400 && a > 200 => {
                for _ in 0..b {
                    let key = create(Kind::Comm, 2);
                    assert_eq!(list.set(at, key.handle, value).is_ok(), model.set(at, key, value));
                    keys.push(key);
                }
            }
            3 => {
                assert_eq!(keyvals.free(Kind::Comm, key.handle).is_ok(), usable);
                model.freed.insert(key.handle);
            }
            4..=9 => assert_eq!(
                list.set(at, key.handle, value).is_ok(),
                usable && model.set(at, key, value)
            ),
            10 | 11 => assert_eq!(
                list.delete(at, key.handle).is_ok(),
                usable && model.delete(at, key, false)
            ),
            12 => assert_eq!(list.copy_to(at, &lists[next], next).is_ok(), model.copy(at, next)),
            13 if b < 64 => assert_eq!(list.clear(at).is_ok(), model.clear(at, false)),
            14 if b < 32 => assert_eq!(list.discard(at).is_ok(), model.clear(at, true)),
            _ => {}
        }
        let expected = model.position(at, key).map(|position| model.lists[at][position].1);
        assert_eq!(list.get(key.handle).ok(), model.usable(key).then_some(expected));
        assert_eq!(log.take(), std::mem::take(&mut model.log));
    }
    for (list, expected) in lists.iter().zip(&model.lists) {
        assert!(list.keys().into_iter().eq(expected.iter().map(|(key, _)| key.handle)));
    }
}
