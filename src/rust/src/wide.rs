//! The functions that R calls for `implicitsgd_core::wide`.

use extendr_api::prelude::*;

extendr_module! {
    mod wide;
}
