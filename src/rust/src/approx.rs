//! The functions that R calls for `implicitsgd_core::approx`.

use extendr_api::prelude::*;

#[extendr]
fn rust_resume_jump() {
    crate::callback::resume_jump()
}

extendr_module! {
    mod approx;
    fn rust_resume_jump;
}
