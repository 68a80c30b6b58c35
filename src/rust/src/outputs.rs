//! From the core's results to R values. Positions count from one here.

use extendr_api::prelude::*;
use implicitsgd_core::data::{Flaw, Survey};
use implicitsgd_core::fit::{Fit, Outcome, Trace};
use implicitsgd_core::objective::Summary;
use implicitsgd_core::{Error, Matrix};

use crate::pages::prefer_huge_pages;

pub fn failure(error: Error) -> Robj {
    let (kind, at) = match error {
        Error::Stopped => ("stopped", 0),
        Error::InvalidStart => ("invalid_start", 0),
        Error::NoValidStart => ("no_valid_start", 0),
        Error::OutOfMemory => ("out_of_memory", 0),
        Error::Scratch(complaint) => {
            return list!(failure = "scratch", complaint = complaint).into();
        }
        Error::Diverged | Error::NotFinite => ("not_finite", 0),
        Error::Overflow { column } => ("overflow", column + 1),
        Error::CorruptCodes { variable } => ("corrupt_codes", variable + 1),
    };
    list!(failure = kind, at = at as i32).into()
}

/// A new vector that `fill` has written, or the failure that it returned in place of `NULL`.
pub fn filled(length: usize, fill: impl FnOnce(&mut [f64]) -> Robj) -> Robj {
    let mut vector = Robj::from(Doubles::new(length));
    let out = if length == 0 { &mut [] } else { vector.as_real_slice_mut().unwrap_or_default() };
    prefer_huge_pages(out.as_mut_ptr().cast(), size_of_val(out));
    let failure = fill(out);
    if failure.is_null() { vector } else { failure }
}

pub fn reals(values: &[f64]) -> Robj {
    filled(values.len(), |out| {
        out.copy_from_slice(values);
        Robj::default()
    })
}

fn shaped(values: &[f64], rows: usize, columns: usize) -> Robj {
    let mut matrix = reals(values);
    matrix.set_attrib(dim_symbol(), [rows as i32, columns as i32]).expect("dimensions that match");
    matrix
}

pub fn matrix(matrix: &Matrix) -> Robj {
    shaped(matrix.as_slice(), matrix.nrows(), matrix.ncols())
}

fn from_one(positions: impl ExactSizeIterator<Item = usize>) -> Robj {
    positions.map(|position| position as i32 + 1).collect_robj()
}

pub fn survey(survey: Survey) -> Robj {
    let flaw = |flaw: Option<Flaw>| {
        flaw.map_or_else(Robj::default, |f| {
            from_one([f.position, f.variable, f.column].into_iter())
        })
    };
    let present = survey.present.iter().map(|codes| match codes.as_slice() {
        [] => Robj::default(),
        codes => codes.iter().collect_robj(),
    });
    list!(
        incomplete = from_one(survey.incomplete.iter().map(|&position| position as usize)),
        first_missing = flaw(survey.first_missing),
        first_infinite = flaw(survey.first_infinite),
        present = List::from_values(present)
    )
    .into()
}

pub fn summary(summary: Summary) -> Robj {
    list!(
        used_rows = summary.used_rows as i32,
        least_weight = summary.least_weight,
        weight_sum = summary.weight_sum,
        mean = summary.response_sum / summary.weight_sum,
        range = <[f64; 2]>::from(summary.response_range),
        offsets = [
            summary.offset_sum / summary.weight_sum,
            summary.offset_range.0,
            summary.offset_range.1
        ],
        whole = summary.whole,
        constant = summary.constant
    )
    .into()
}

pub fn steps(trace: &Trace) -> Robj {
    trace.steps.iter().map(|&step| step as f64).collect_robj()
}

/// A column for each step.
pub fn path(trace: &Trace) -> Robj {
    let values: Vec<f64> = trace.estimates.iter().flatten().copied().collect();
    shaped(&values, values.len() / trace.steps.len(), trace.steps.len())
}

pub fn fit(fit: Fit) -> Robj {
    let (outcome, shares) = match &fit.outcome {
        Outcome::Converged => ("converged", &[][..]),
        Outcome::OutOfPasses => ("out_of_passes", &[][..]),
        Outcome::Separated(shares) => ("separated", shares.as_slice()),
        Outcome::Boundary => ("boundary", &[][..]),
        Outcome::Stalled => ("stalled", &[][..]),
        Outcome::Rounded => ("rounded", &[][..]),
    };
    list!(
        coefficients = reals(fit.coefficients.as_slice()),
        aliased = fit.aliased.iter().collect_robj(),
        aliases = matrix(&fit.aliases),
        refined = from_one(fit.refined.iter().copied()),
        covariance = matrix(&fit.covariance),
        root = matrix(&fit.root),
        deviance = fit.deviance,
        pearson = fit.pearson,
        null_deviance = fit.null_deviance,
        distance = fit.distance,
        passes = fit.passes as i32,
        outcome = outcome,
        shares = reals(shares),
        steps = steps(&fit.trace),
        path = path(&fit.trace)
    )
    .into()
}
