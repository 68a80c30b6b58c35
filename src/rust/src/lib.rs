//! The functions that R calls. Each converts its arguments, calls the core, and returns a failure
//! as a value: extendr would use the text of an error as a printf format.

mod approx;
mod bases;
mod borrow;
mod callback;
mod encode;
mod equations;
mod inputs;
mod model;
mod models;
mod names;
mod outputs;
mod pages;
mod partitioned;
mod penalized;
mod procedure;
mod scatter;
mod simulation;
mod spill;
mod weak;
mod wide;

use extendr_api::prelude::*;
use implicitsgd_core::data::{fingerprint, survey};
use implicitsgd_core::design::Precision;
use implicitsgd_core::fit::{Stepped, best_of_scoring, fit, run_procedure};
use implicitsgd_core::inference::{
    Clusters, Estimates, deviance_residuals, finite_step_weights, multiply, row_norms, sandwich,
};
use implicitsgd_core::objective::{Cox, Objective, summarize};
use implicitsgd_core::{Matrix, Workers, available_threads};

use borrow::{Fields, integers, reals, words};
use callback::Watcher;
use model::Family;
use partitioned::CallbackPartitions;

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

/// Runs `work` on `problem`: a list of a design, a response and a family.
fn with_model(
    problem: &List,
    session: &List,
    work: impl FnOnce(&Family, Objective, &Workers) -> implicitsgd_core::Result<Robj>,
) -> Robj {
    let fields = Fields::new(problem);
    let part = |name| fields.get(name).as_list().unwrap_or_default();
    let (family, response) = (Family::new(&part("family")), model::response(&part("response")));
    let partitions = CallbackPartitions::new(&fields.get("partitions"), session);
    let objective = Objective {
        design: inputs::design(&part("design")).standing_for(partitions.as_ref().map(|p| p as _)),
        response: &response,
        loss: family.loss(),
    };
    with_workers(session, family.is_native(), |workers| work(&family, objective, workers))
}

fn with_objective(
    problem: &List,
    session: &List,
    work: impl FnOnce(Objective, &Workers) -> implicitsgd_core::Result<Robj>,
) -> Robj {
    with_model(problem, session, |_, objective, workers| work(objective, workers))
}

#[extendr]
fn rust_fit(problem: List, settings: List, session: List) -> Robj {
    let settings = model::settings(&Fields::new(&settings));
    with_objective(&problem, &session, |objective, workers| {
        Ok(outputs::fit(fit(objective, &settings, workers)?))
    })
}

#[extendr]
fn rust_scoring(problem: List, start: Robj, known: Robj, session: List) -> Robj {
    with_objective(&problem, &session, |objective, workers| {
        let best =
            best_of_scoring(objective, reals(&start), reals(&known).first().copied(), workers)?;
        let start = best.map_or_else(Robj::default, |best| outputs::reals(best.as_slice()));
        Ok(list!(start = start, passes = workers.passes() as i32).into())
    })
}

#[extendr]
fn rust_procedure(problem: List, plan: List, session: List) -> Robj {
    with_model(&problem, &session, |family, objective, workers| {
        let run =
            |stepped: Stepped| run_procedure(&objective, stepped, &procedure::plan(&plan), workers);
        Ok(procedure::run(match family {
            Family::Multinomial(loss) => run(Stepped::Vector(loss)),
            Family::Rows(loss) => run(Stepped::Vector(loss)),
            Family::Cox(spells) => {
                let cox = Cox::new(*spells, &objective);
                run(Stepped::Offset(&|user| cox.log_exposures(&objective, user, workers)))
            }
            _ => run(Stepped::Loss),
        }?))
    })
}

#[extendr]
fn rust_moments(problem: List, session: List) -> Robj {
    with_objective(&problem, &session, |objective, workers| {
        let [means, spreads] = objective.moments(workers)?.map(|v| outputs::reals(v.as_slice()));
        Ok(list!(means = means, spreads = spreads).into())
    })
}

#[extendr]
fn rust_measure(problem: List, point: List, session: List) -> Robj {
    let point = Fields::new(&point);
    let precision = if point.flag("quantized") { Precision::Quantized } else { Precision::Double };
    let (coefficients, scaling) = (reals(&point.get("coefficients")), procedure::scaling(&point));
    with_objective(&problem, &session, |objective, workers| {
        let information = point.flag("information").then_some(precision);
        Ok(procedure::measurement(objective.measure(
            coefficients,
            scaling,
            information,
            workers,
        )?))
    })
}

#[extendr]
fn rust_finite_step(course: List, session: List) -> Robj {
    with_workers(&session, false, |workers| {
        Ok(procedure::weights(finite_step_weights(&procedure::course(&course), workers)?))
    })
}

#[extendr]
fn rust_summarize(response: List, table: List, family: List, session: List) -> Robj {
    let (response, rows) = (model::response(&response), inputs::rows(&Fields::new(&table)));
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
fn rust_deviance_residuals(problem: List, point: List, session: List) -> Robj {
    let point = Fields::new(&point);
    let number = |name| point.number(name).unwrap_or_default();
    outputs::filled(number("rows") as usize, |out| {
        with_objective(&problem, &session, |objective, workers| {
            let (coefficients, direction) =
                (reals(&point.get("coefficients")), number("direction"));
            deviance_residuals(&objective, coefficients, direction, out, workers).map(Robj::from)
        })
    })
}

#[extendr]
fn rust_sandwich(problem: List, estimates: List, session: List) -> Robj {
    let fields = Fields::new(&estimates);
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
    with_model(&problem, &session, |family, objective, workers| {
        let classes = if let Family::Multinomial(classes) = family { Some(*classes) } else { None };
        Ok(outputs::matrix(&sandwich(objective, classes, &estimates, clusters, workers)?))
    })
}

#[extendr]
fn rust_eigenvalues(matrix: Robj) -> Robj {
    let size = matrix.nrows();
    outputs::reals(
        Matrix::from_column_slice(size, size, reals(&matrix)).symmetric_eigenvalues().as_slice(),
    )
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
    use approx;
    use bases;
    use models;
    use names;
    use partitioned;
    use penalized;
    use scatter;
    use simulation;
    use spill;
    use weak;
    use wide;
    fn rust_cores;
    fn rust_survey;
    fn rust_summarize;
    fn rust_fit;
    fn rust_scoring;
    fn rust_procedure;
    fn rust_moments;
    fn rust_measure;
    fn rust_finite_step;
    fn rust_multiply;
    fn rust_row_norms;
    fn rust_deviance_residuals;
    fn rust_sandwich;
    fn rust_eigenvalues;
    fn rust_encode;
    fn rust_fingerprint;
}
