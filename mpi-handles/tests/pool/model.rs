//! Runs a script on a pool and on a map of counts, for the property test and the fuzzer.

use std::collections::BTreeMap;
use std::rc::Rc;

use mpi_handles::{DIRECT, Error, Handle, Kind, Pool, QUARANTINE, Ref, Storage};

const KIND: Kind = Kind::Datatype;

struct Object {
    /// The pool holds the only other clone, so the strong count shows whether it has dropped it.
    value: Rc<()>,
    shares: usize,
    refs: usize,
}

#[derive(Default)]
struct Model {
    alive: BTreeMap<Handle, Object>,
    issued: Vec<Handle>,
    /// For each dead handle, how many indirect objects had died up to and including it.
    dead: BTreeMap<Handle, u32>,
    indirect_deaths: u32,
}

impl Model {
    fn valid(&self, handle: Handle) -> Option<&Object> {
        self.alive.get(&handle).filter(|object| object.shares > 0)
    }

    fn born(&mut self, handle: Handle, value: Rc<()>) {
        let old = self.alive.insert(handle, Object { value, shares: 1, refs: 0 });
        assert!(old.is_none(), "{handle} names two objects");
        self.issued.push(handle);
    }

    fn insert(&mut self, pool: &Pool<Rc<()>>) {
        let value = Rc::new(());
        let handle = pool.insert(value.clone()).unwrap();
        assert_eq!(handle.kind(), Some(KIND));
        if let Some(deaths) = self.dead.remove(&handle) {
            assert_eq!(handle.storage(), Storage::Indirect, "no script outlasts the generations");
            assert!(self.indirect_deaths - deaths >= QUARANTINE, "{handle} came back early");
        }
        self.born(handle, value);
    }

    fn predefine(&mut self, pool: &Pool<Rc<()>>, handle: Handle) {
        let slot = |h: &Handle| (h.storage() != Storage::Indirect).then(|| h.index() % DIRECT);
        let value = Rc::new(());
        let result = pool.insert_as(handle, value.clone());
        if self.alive.keys().any(|other| slot(other) == slot(&handle)) {
            assert_eq!(result, Err(Error::Taken(handle, KIND)));
        } else {
            assert_eq!(result, Ok(()));
            self.born(handle, value);
        }
    }

    fn remove(&mut self, pool: &Pool<Rc<()>>, handle: Handle) {
        let result = pool.remove(handle).map(|value| value.is_some());
        assert_eq!(result.is_ok(), self.valid(handle).is_some());
        if let Ok(returned) = result {
            self.alive.get_mut(&handle).unwrap().shares -= 1;
            assert_eq!(returned, self.bury(handle));
        }
    }

    /// Checks that the object was dropped exactly if nothing holds it, and says which.
    fn bury(&mut self, handle: Handle) -> bool {
        let object = &self.alive[&handle];
        let dead = object.shares + object.refs == 0;
        assert_eq!(Rc::strong_count(&object.value), if dead { 1 } else { 2 });
        if dead {
            self.alive.remove(&handle);
            self.indirect_deaths += u32::from(handle.storage() == Storage::Indirect);
            self.dead.insert(handle, self.indirect_deaths);
        }
        dead
    }
}

/// Each four bytes of `script` are an operation and its argument.
pub fn check(script: &[u8]) {
    let pool = Pool::new(KIND);
    let mut model = Model::default();
    let mut refs = Vec::new();
    for &[op, a, b, c] in script.as_chunks().0 {
        let pick = usize::from(u16::from_le_bytes([a, b]));
        let known = model.issued.iter().rev().nth(pick % model.issued.len().max(1)).copied();
        let handle = match known {
            Some(known) if op < 192 => known,
            Some(known) if op < 224 => Handle::from_raw(known.raw() ^ 1 << (c % 32)),
            _ => Handle::from_raw(i32::from_le_bytes([a, b, 0, c])),
        };
        let held = pick % refs.len().max(1);
        match op % 12 {
            0 | 1 => model.insert(&pool),
            2 if model.issued.len() < 4000 => (0..c).for_each(|_| model.insert(&pool)),
            3 => model.predefine(&pool, Handle::builtin(KIND, pick as u32)),
            4 | 5 => model.remove(&pool, handle),
            6 => {
                let run: Vec<_> =
                    model.alive.range(handle..).take(c.into()).map(|e| *e.0).collect();
                run.into_iter().for_each(|handle| model.remove(&pool, handle));
            }
            7 | 8 => {
                let (found, expected) = match op % 12 {
                    7 => (pool.acquire(handle), model.valid(handle)),
                    _ => (pool.acquire_lingering(handle), model.alive.get(&handle)),
                };
                assert_eq!(
                    found.as_deref().map(Rc::as_ptr).ok(),
                    expected.map(|o| Rc::as_ptr(&o.value))
                );
                if let Ok(found) = found {
                    model.alive.get_mut(&handle).unwrap().refs += 2;
                    refs.extend([found.clone(), found]);
                }
            }
            9 if !refs.is_empty() => {
                model.alive.get_mut(&Ref::share(&refs[held])).unwrap().shares += 1
            }
            10 | 11 if !refs.is_empty() => {
                let handle = Ref::handle(&refs.swap_remove(held));
                model.alive.get_mut(&handle).unwrap().refs -= 1;
                model.bury(handle);
            }
            _ => {}
        }
        assert_eq!(pool.contains(handle), model.valid(handle).is_some());
    }
    let mut listed = pool.handles();
    listed.sort();
    assert!(listed.iter().eq(model.alive.keys().filter(|&&h| model.valid(h).is_some())));
    drop(refs);
    drop(pool);
    assert!(model.alive.values().all(|object| Rc::strong_count(&object.value) == 1));
}
