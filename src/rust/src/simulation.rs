//! The functions that R calls for `implicitsgd_core::simulation`.

use extendr_api::prelude::*;

extendr_module! {
    mod simulation;
}
