//! The names of a factor's columns, which `paste0()` would take a fifth of a wide fit's time for.

use std::ffi::{CStr, c_char, c_int};

use extendr_api::SEXP;
use extendr_api::prelude::*;

#[expect(improper_ctypes, reason = "R's objects are opaque on both sides")]
unsafe extern "C" {
    fn R_CHAR(text: SEXP) -> *const c_char;
    fn Rf_mkCharLen(bytes: *const c_char, length: c_int) -> SEXP;
    fn STRING_ELT(texts: SEXP, at: isize) -> SEXP;
    fn SET_STRING_ELT(texts: SEXP, at: isize, text: SEXP);
}

/// The bytes of an element. extendr would take them for UTF-8.
fn bytes_at(texts: &Strings, at: usize) -> &[u8] {
    assert!(at < texts.len());
    // SAFETY: the element exists, ends in a null, and lives as long as the vector.
    unsafe { CStr::from_ptr(R_CHAR(STRING_ELT(texts.get(), at as isize))).to_bytes() }
}

// `label` before each of `suffixes`, but perhaps the first. All are in the native encoding.
#[extendr]
fn rust_prefixed(label: Strings, suffixes: Strings, skips_first: bool) -> Strings {
    let kept = usize::from(skips_first)..suffixes.len();
    let (names, mut name) = (Strings::new(kept.len()), bytes_at(&label, 0).to_vec());
    let label_length = name.len();
    for (place, at) in (0..).zip(kept) {
        name.truncate(label_length);
        name.extend(bytes_at(&suffixes, at));
        // SAFETY: `names` is protected and has this place, and R copies the bytes.
        unsafe {
            let text = Rf_mkCharLen(name.as_ptr().cast(), name.len() as c_int);
            SET_STRING_ELT(names.get(), place, text);
        }
    }
    names
}

extendr_module! {
    mod names;
    fn rust_prefixed;
}
