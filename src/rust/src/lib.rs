//! The functions that R calls. Each converts its arguments, calls the core, and returns a failure
//! as a value: extendr would use the text of an error as a printf format.

mod borrow;
mod callback;
mod encode;
mod inputs;
mod outputs;

use extendr_api::prelude::*;
use implicitsgd_core::data::{fingerprint, survey};
use implicitsgd_core::fit::{Settings, fit};
use implicitsgd_core::inference::{Clusters, Estimates, multiply, row_norms, sandwich};
use implicitsgd_core::objective::{Objective, summarize};
use implicitsgd_core::{Workers, available_threads};

use borrow::{Fields, integers, reals, words};
use callback::Watcher;
use inputs::Family;

/// Runs `work` with the threads and the watcher that `session` names.
fn with_workers(
    session: &List,
    allow_threads: bool,
    work: impl FnOnce(&Workers) -> implicitsgd_core::Result<Robj>,
) -> Robj {
    let session = Fields::new(session);
    let watcher = Watcher::new(session.get("watch"));
    let threads = session.number("threads").filter(|_| allow_threads).unwrap_or(1.0) as usize;
    work(&Workers::new(threads, &watcher)).unwrap_or_else(outputs::failure)
}

#[extendr]
fn rust_cores() -> i32 {
    available_threads() as i32
}

#[extendr]
fn rust_survey(variables: List, table: List, session: List) -> Robj {
    let variables: Vec<_> =
        variables.values().map(|variable| inputs::surveyed(&variable)).collect();
    let rows = inputs::rows(&Fields::new(&table));
    with_workers(&session, true, |workers| Ok(outputs::survey(survey(&variables, &rows, workers)?)))
}

#[extendr]
fn rust_fit(design: List, response: List, family: List, settings: List, session: List) -> Robj {
    let (family, settings) = (Family::new(&family), Fields::new(&settings));
    let response = inputs::response(&response);
    let objective =
        Objective { design: inputs::design(&design), response: &response, loss: family.loss() };
    let start = settings.get("start");
    let settings = Settings {
        tolerance: settings.number("tolerance").unwrap_or_default(),
        passes: settings.number("passes").map(|passes| passes as usize),
        start: (!start.is_null()).then(|| reals(&start)),
        stay_local: settings.number("stay_local") == Some(1.0),
        typical_predictor: settings.number("typical_predictor").unwrap_or_default(),
        dispersion: settings.number("dispersion"),
        used_rows: settings.number("used_rows").unwrap_or_default() as usize,
        offsets: reals(&settings.get("offsets")),
    };
    with_workers(&session, family.is_native(), |workers| {
        Ok(outputs::fit(fit(objective, &settings, workers)?))
    })
}

#[extendr]
fn rust_summarize(response: List, table: List, family: List, session: List) -> Robj {
    let (response, rows) = (inputs::response(&response), inputs::rows(&Fields::new(&table)));
    let variance = Family::new(&family).variance();
    with_workers(&session, true, |workers| {
        Ok(outputs::summary(summarize(&response, &rows, variance, workers)?))
    })
}

#[extendr]
fn rust_multiply(design: List, coefficients: Robj, columns: i32, session: List) -> Robj {
    let design = inputs::design(&design);
    outputs::filled(design.rows().count() * columns as usize, |out| {
        with_workers(&session, true, |workers| {
            multiply(&design, reals(&coefficients), out, workers).map(Robj::from)
        })
    })
}

#[extendr]
fn rust_row_norms(design: List, matrix: Robj, session: List) -> Robj {
    let design = inputs::design(&design);
    outputs::filled(design.rows().count(), |out| {
        with_workers(&session, true, |workers| {
            row_norms(&design, reals(&matrix), out, workers).map(Robj::from)
        })
    })
}

#[extendr]
fn rust_sandwich(
    design: List,
    response: List,
    family: List,
    estimates: List,
    session: List,
) -> Robj {
    let (family, fields) = (Family::new(&family), Fields::new(&estimates));
    let response = inputs::response(&response);
    let objective =
        Objective { design: inputs::design(&design), response: &response, loss: family.loss() };
    let refined: Vec<usize> =
        integers(&fields.get("refined")).iter().map(|&j| j as usize - 1).collect();
    let estimates = Estimates {
        coefficients: reals(&fields.get("coefficients")),
        root: reals(&fields.get("root")),
        refined: &refined,
    };
    let of_row: Vec<u32> =
        integers(&fields.get("clusters")).iter().map(|&code| code as u32 - 1).collect();
    let clusters = fields
        .number("cluster_count")
        .map(|count| Clusters { of_row: &of_row, count: count as usize });
    with_workers(&session, family.is_native(), |workers| {
        Ok(outputs::matrix(&sandwich(objective, &estimates, clusters, workers)?))
    })
}

#[extendr]
fn rust_encode(values: Robj) -> List {
    let (codes, firsts) = encode::encode(&values);
    list!(codes = codes, firsts = firsts)
}

#[extendr]
fn rust_fingerprint(values: Robj) -> f64 {
    fingerprint(words(&values)).into()
}

extendr_module! {
    mod implicitsgd;
    fn rust_cores;
    fn rust_survey;
    fn rust_summarize;
    fn rust_fit;
    fn rust_multiply;
    fn rust_row_norms;
    fn rust_sandwich;
    fn rust_encode;
    fn rust_fingerprint;
}
