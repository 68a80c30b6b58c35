//! The functions that R calls for `implicitsgd_core::penalized`.

use extendr_api::prelude::*;
use implicitsgd_core::penalized::{
    Coefficients, Fitted, Lambdas, Model, Outcome, Settings, Solution, cox_information, fit_paths,
};
use implicitsgd_core::{Error, Matrix};

use crate::borrow::{Fields, integers, reals};
use crate::model::Family;
use crate::{outputs, procedure, with_model};

fn settings<'call>(fields: &Fields) -> Settings<'call> {
    let number = |name| fields.number(name).unwrap_or_default();
    let start = fields.get("start");
    Settings {
        lambdas: match reals(&fields.get("lambda")) {
            [] => Lambdas::Automatic { count: number("count") as usize, ratio: number("ratio") },
            &[lambda] if fields.flag("single") => Lambdas::Single(lambda),
            given => Lambdas::Given(given),
        },
        alpha: number("alpha"),
        factors: reals(&fields.get("factors")),
        standardize: fields.flag("standardize"),
        intercept: fields.flag("intercept"),
        tolerance: number("tolerance"),
        passes: fields.number("passes").map(|passes| passes as usize),
        dispersion: fields.number("dispersion"),
        intercepts: reals(&fields.get("intercepts")),
        start: (!start.is_null()).then(|| reals(&start)),
    }
}

/// The `columns` that any of these vectors uses, and their `values`: a column for each vector.
fn compact<'c>(vectors: impl ExactSizeIterator<Item = &'c Coefficients> + Clone) -> List {
    let entries = vectors.clone().flatten();
    let mut places = vec![None; entries.clone().map(|entry| entry.0 + 1).max().unwrap_or(0)];
    entries.for_each(|entry| places[entry.0] = Some(0));
    let mut columns = Vec::new();
    for (j, place) in places.iter_mut().enumerate().filter(|place| place.1.is_some()) {
        *place = Some(columns.len());
        columns.push(j as i32 + 1);
    }
    let mut values = Matrix::zeros(columns.len(), vectors.len());
    for (k, vector) in vectors.enumerate() {
        vector.iter().for_each(|&(j, value)| values[(places[j].unwrap_or(0), k)] = value);
    }
    list!(columns = columns, values = outputs::matrix(&values))
}

fn solutions(solutions: &[Solution]) -> List {
    let each = |field: fn(&Solution) -> f64| solutions.iter().map(field).collect_robj();
    let outcomes = solutions.iter().map(|solution| match solution.outcome {
        Outcome::Converged => "converged",
        Outcome::OutOfPasses => "out_of_passes",
        Outcome::Stalled => "stalled",
        Outcome::Boundary => "boundary",
        Outcome::Separated => "separated",
    });
    list!(
        lambda = each(|solution| solution.lambda),
        estimates = compact(solutions.iter().map(|solution| &solution.coefficients)),
        deviance = each(|solution| solution.deviance),
        gap = each(|solution| solution.gap),
        distance = each(|solution| solution.distance),
        outcome = outcomes.collect_robj()
    )
}

fn fitted(Fitted { whole, folds }: Fitted) -> Robj {
    list!(
        path = solutions(&whole.solutions),
        folds = List::from_values(folds.into_iter().map(|fold| solutions(&fold))),
        null_deviance = whole.null_deviance,
        saturated = whole.saturated,
        pearson = whole.pearson,
        centres = outputs::reals(&whole.centres),
        scales = outputs::reals(&whole.scales),
        ridge = outputs::reals(&whole.ridge),
        escape = compact(std::iter::once(&whole.escape)),
        trace = compact(whole.trace.iter().map(|point| &point.0)),
        distances = whole.trace.iter().map(|point| point.1).collect_robj(),
        passes = whole.passes as i32
    )
    .into()
}

#[extendr]
fn rust_penalized(problem: List, plan: List, session: List) -> Robj {
    let plan = Fields::new(&plan);
    let folds = integers(&plan.get("folds"));
    with_model(&problem, &session, |family, objective, workers| {
        let model = match family {
            Family::Cox(spells) => Model::Cox(*spells),
            Family::Multinomial(multinomial) => Model::Multinomial(multinomial.classes),
            _ => Model::Rows,
        };
        Ok(fitted(fit_paths(&objective, model, &settings(&plan), folds, workers)?))
    })
}

#[extendr]
fn rust_penalized_cox_information(problem: List, point: List, session: List) -> Robj {
    let point = Fields::new(&point);
    let (coefficients, scaling) = (reals(&point.get("coefficients")), procedure::scaling(&point));
    with_model(&problem, &session, |family, objective, workers| {
        let Family::Cox(spells) = family else { return Err(Error::Stopped) };
        Ok(outputs::matrix(&cox_information(&objective, *spells, coefficients, scaling, workers)?))
    })
}

extendr_module! {
    mod penalized;
    fn rust_penalized_cox_information;
    fn rust_penalized;
}
