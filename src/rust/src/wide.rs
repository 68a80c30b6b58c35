//! The functions that R calls for `implicitsgd_core::wide`.

use extendr_api::prelude::*;

use crate::{inputs, outputs};

#[extendr]
fn rust_sparse_is_sound(matrix: Robj) -> bool {
    inputs::compressed(&matrix).is_sound()
}

#[extendr]
fn rust_sparse_flaws(matrix: Robj) -> Robj {
    inputs::compressed(&matrix).flaws().map_or_else(Robj::default, |flaws| outputs::reals(&flaws))
}

extendr_module! {
    mod wide;
    fn rust_sparse_is_sound;
    fn rust_sparse_flaws;
}
