//! The functions that R calls for `implicitsgd_core::approx`.

use extendr_api::prelude::*;

extendr_module! {
    mod approx;
}
