//! The functions that R calls for `implicitsgd_core::penalized`.

use extendr_api::prelude::*;

extendr_module! {
    mod penalized;
}
