//! Numbers the distinct values of a vector, several times faster than `unique()` and `match()`.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use extendr_api::prelude::*;

use crate::borrow::{addresses, integers, reals};

#[derive(Default)]
struct Multiplicative(u64);

impl Hasher for Multiplicative {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u64(&mut self, key: u64) {
        let product = u128::from(key ^ self.0) * 0x9e37_79b9_7f4a_7c15;
        self.0 = product as u64 ^ (product >> 64) as u64;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Each element's code, and the first position of each code, all from one. Values with the same
/// bits share a code; the caller merges the few that are equal in other ways.
pub fn encode(values: &Robj) -> (Integers, Vec<i32>) {
    match values.rtype() {
        Rtype::Strings => number(addresses(values).iter().map(|&address| address as u64)),
        Rtype::Doubles => number(reals(values).iter().map(|value| value.to_bits())),
        _ => number(integers(values).iter().map(|&value| value as u64)),
    }
}

fn number(keys: impl ExactSizeIterator<Item = u64>) -> (Integers, Vec<i32>) {
    let mut codes = Integers::new(keys.len());
    let mut known = HashMap::<u64, i32, BuildHasherDefault<Multiplicative>>::default();
    let mut firsts = Vec::new();
    for ((position, key), code) in (1..).zip(keys).zip(codes.iter_mut()) {
        *code = Rint::from(*known.entry(key).or_insert_with(|| {
            firsts.push(position);
            firsts.len() as i32
        }));
    }
    (codes, firsts)
}
