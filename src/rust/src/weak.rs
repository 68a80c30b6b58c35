//! R's weak references, which base R gives no way to make.

use extendr_api::SEXP;
use extendr_api::prelude::*;

#[expect(improper_ctypes, reason = "R's objects are opaque on both sides")]
unsafe extern "C" {
    fn R_MakeWeakRef(key: SEXP, value: SEXP, finalizer: SEXP, on_exit: u32) -> SEXP;
    fn R_WeakRefValue(reference: SEXP) -> SEXP;
}

// Keeps `value` for as long as something else keeps the environment `key`.
#[extendr]
fn rust_weak_reference(key: Environment, value: Robj) -> Robj {
    // SAFETY: R keeps the arguments alive, and the key is an environment, as it requires.
    unsafe { Robj::from_sexp(R_MakeWeakRef(key.get(), value.get(), Robj::default().get(), 0)) }
}

// `NULL` once the key has been collected.
#[extendr]
fn rust_weak_value(reference: Robj) -> Robj {
    if reference.rtype() != Rtype::WeakRef {
        return Robj::default();
    }
    // SAFETY: it is a weak reference, and nothing allocates before its value is protected.
    unsafe { Robj::from_sexp(R_WeakRefValue(reference.get())) }
}

extendr_module! {
    mod weak;
    fn rust_weak_reference;
    fn rust_weak_value;
}
