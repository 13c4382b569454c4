//! Rebuilds a datatype around other elements.

use std::collections::HashMap;

use crate::{Constructor, Datatype, Error, Predefined};

struct Replacer<F> {
    replace: F,
    /// What became of each type so far, by its address.
    done: HashMap<usize, Datatype>,
}

impl<F: FnMut(Predefined) -> Result<Datatype, Error>> Replacer<F> {
    /// Older types go first, so that deep nesting stacks up only this small frame.
    fn visit(&mut self, datatype: &Datatype) -> Result<(), Error> {
        if self.done.contains_key(&datatype.address()) {
            return Ok(());
        }
        for of in datatype.constructor().datatypes() {
            self.visit(of)?;
        }
        self.rebuild(datatype)
    }

    #[inline(never)]
    fn rebuild(&mut self, datatype: &Datatype) -> Result<(), Error> {
        use Constructor::*;
        let mut constructor = datatype.constructor().clone();
        let renew = |of: &mut Datatype| *of = self.done[&of.address()].clone();
        match &mut constructor {
            Named(_) | F90(_) => {}
            Struct { fields } => fields.iter_mut().map(|field| &mut field.of).for_each(renew),
            Dup { of }
            | Contiguous { of, .. }
            | Vector { of, .. }
            | Hvector { of, .. }
            | Indexed { of, .. }
            | Hindexed { of, .. }
            | IndexedBlock { of, .. }
            | HindexedBlock { of, .. }
            | Subarray { of, .. }
            | Darray { of, .. }
            | Resized { of, .. } => renew(of),
        }
        let rebuilt = match datatype.element() {
            Some(element) if datatype.is_predefined() => (self.replace)(element)?,
            _ => Datatype::new(constructor)?,
        };
        self.done.insert(datatype.address(), rebuilt);
        Ok(())
    }
}

impl Datatype {
    /// The result of the same constructors with `replace(element)` for each predefined type but the
    /// markers. Displacements that were given in extents follow the new extents.
    pub fn replace_elements(
        &self,
        replace: impl FnMut(Predefined) -> Result<Self, Error>,
    ) -> Result<Self, Error> {
        let mut replacer = Replacer { replace, done: HashMap::new() };
        replacer.visit(self)?;
        Ok(replacer.done[&self.address()].clone())
    }
}
