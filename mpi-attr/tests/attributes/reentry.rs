//! Runs a script whose callbacks run its next steps, for the property test and the fuzzer.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use mpi_attr::{Attributes, Callbacks, Handle, Keyvals, Kind};

/// What a callback can reach. Every value is unique.
struct World<'a> {
    keyvals: &'a Keyvals<Meddler>,
    lists: [Attributes<'a, Meddler>; 2],
    keys: [Cell<Handle>; 4],
    script: Cell<&'a [u8]>,
    depth: Cell<u32>,
    issued: Cell<u32>,
    undeleted: RefCell<BTreeSet<u32>>,
}

struct Meddler;

/// The address of the `World`, as C code would hold it.
type Owner = *const ();

fn world<'a>(owner: Owner) -> &'a World<'a> {
    // SAFETY: `step` passes its own `World`, which outlives the callback.
    unsafe { &*owner.cast() }
}

impl Callbacks for Meddler {
    type Owner = Owner;
    type Value = u32;
    type Error = ();

    fn copy(&self, owner: Owner, _: Handle, value: &u32) -> Result<Option<u32>, ()> {
        assert!(
            world(owner).undeleted.borrow().contains(value),
            "{value} is copied after deletion"
        );
        world(owner).step();
        Ok(Some(world(owner).issue()))
    }

    fn delete(&self, owner: Owner, _: Handle, value: &u32) -> Result<(), ()> {
        assert!(world(owner).undeleted.borrow_mut().remove(value), "{value} is deleted twice");
        world(owner).step();
        Ok(())
    }
}

impl World<'_> {
    fn issue(&self) -> u32 {
        self.issued.set(self.issued.get() + 1);
        self.undeleted.borrow_mut().insert(self.issued.get());
        self.issued.get()
    }

    fn step(&self) {
        let Some((&op, rest)) = self.script.get().split_first().filter(|_| self.depth.get() < 4)
        else {
            return;
        };
        self.script.set(rest);
        self.depth.update(|depth| depth + 1);
        let (at, key) = (usize::from(op) % 2, &self.keys[usize::from(op) / 2 % 4]);
        let (list, owner) = (&self.lists[at], std::ptr::from_ref(self).cast());
        match op / 8 % 10 {
            0..=4 => list.set(owner, key.get(), self.issue()),
            5 => list.delete(owner, key.get()),
            6 => list.copy_to(owner, &self.lists[1 - at], owner),
            7 => list.clear(owner),
            8 => {
                let old = key.replace(self.keyvals.create(Kind::Win, Meddler).unwrap());
                self.keyvals.free(Kind::Win, old).map_err(Into::into)
            }
            _ => Ok(()),
        }
        .unwrap();
        self.depth.update(|depth| depth - 1);
    }
}

/// Whatever the callbacks do, each value is deleted exactly once.
pub fn check(script: &[u8]) {
    let keyvals = &Keyvals::new();
    let world = World {
        keyvals,
        lists: [(); 2].map(|()| Attributes::new(keyvals, Kind::Win)),
        keys: [(); 4].map(|()| keyvals.create(Kind::Win, Meddler).unwrap().into()),
        script: script.into(),
        depth: 0.into(),
        issued: 0.into(),
        undeleted: RefCell::default(),
    };
    while !world.script.get().is_empty() {
        world.step();
    }
    for list in &world.lists {
        list.clear(std::ptr::from_ref(&world).cast()).unwrap();
    }
    assert_eq!(world.undeleted.take(), BTreeSet::new());
}
