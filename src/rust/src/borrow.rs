//! Views of R's vectors, without copies.
//!
//! A view outlives the handle that it came from. That is sound for the arguments of a call and
//! their parts: R keeps them alive, and never moves them, until the call returns.

use extendr_api::prelude::*;

/// The contents of a vector of one of these types, or nothing for any other.
fn view<'call, T>(vector: &Robj, types: &[Rtype]) -> &'call [T] {
    if vector.is_empty() || !types.contains(&vector.rtype()) {
        return &[];
    }
    // SAFETY: the callers below pair each R type with an element of its size and alignment for
    // which any bits are valid. The module's comment covers the lifetime.
    unsafe { &*std::ptr::from_ref(vector.as_typed_slice_raw::<T>()) }
}

pub fn reals<'call>(vector: &Robj) -> &'call [f64] {
    view(vector, &[Rtype::Doubles])
}

/// Integers, factor codes or logicals.
pub fn integers<'call>(vector: &Robj) -> &'call [i32] {
    view(vector, &[Rtype::Integers, Rtype::Logicals])
}

/// R keeps one copy of each string, so its address identifies it.
pub fn addresses<'call>(vector: &Robj) -> &'call [usize] {
    view(vector, &[Rtype::Strings])
}

/// The bits of a numeric vector.
pub fn words<'call>(vector: &Robj) -> &'call [u32] {
    if vector.is_real() {
        bytemuck::cast_slice(reals(vector))
    } else {
        bytemuck::cast_slice(integers(vector))
    }
}

/// A named list, in which a name that is absent reads as `NULL`.
pub struct Fields {
    list: List,
    names: Vec<&'static str>,
}

impl Fields {
    pub fn new(list: &List) -> Self {
        Self { list: list.clone(), names: list.names().into_iter().flatten().collect() }
    }

    pub fn get(&self, name: &str) -> Robj {
        let at = self.names.iter().position(|&known| known == name);
        at.and_then(|at| self.list.elt(at).ok()).unwrap_or_default()
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        let value = self.get(name);
        reals(&value)
            .first()
            .copied()
            .or_else(|| integers(&value).first().map(|&whole| whole.into()))
    }

    pub fn flag(&self, name: &str) -> bool {
        self.number(name) == Some(1.0)
    }

    pub fn elements(&self, name: &str) -> Vec<Robj> {
        self.get(name).as_list().map_or_else(Vec::new, |list| list.values().collect())
    }
}
