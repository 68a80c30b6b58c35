//! The functions that R calls for `implicitsgd_core::wide`.

use extendr_api::prelude::*;

use implicitsgd_core::inference::Clusters;
use implicitsgd_core::wide::{
    Question, RareMoments, answer, fit_wide, infinite_cells, misfit, rare_moments, run_lazily,
};

use crate::borrow::{Fields, integers, reals};
use crate::{inputs, model, outputs, procedure, with_objective};

fn signs(signs: &[i8]) -> Robj {
    signs.iter().map(|&sign| i32::from(sign)).collect_robj()
}

#[extendr]
fn rust_infinite_cells(problem: List, session: List) -> Robj {
    with_objective(&problem, &session, |objective, workers| {
        let [columns, baselines] = infinite_cells(objective, workers)?;
        Ok(list!(columns = signs(&columns), baselines = signs(&baselines)).into())
    })
}

#[extendr]
fn rust_fit_wide(problem: List, settings: List, session: List) -> Robj {
    let settings = model::settings(&Fields::new(&settings));
    with_objective(&problem, &session, |objective, workers| {
        Ok(fit_wide(objective, &settings, workers)?.map_or_else(Robj::default, |wide| {
            list!(
                fit = outputs::fit(wide.fit),
                covered = wide.covered.iter().map(|&j| j as i32 + 1).collect_robj(),
                infinite = signs(&wide.infinite),
                open_direction = outputs::reals(wide.open_direction.as_slice())
            )
            .into()
        }))
    })
}

#[extendr]
fn rust_wide_answer(problem: List, question: List, session: List) -> Robj {
    let fields = Fields::new(&question);
    let from_zero = |name| integers(&fields.get(name)).iter().map(|&number| number as u32 - 1);
    let columns: Vec<_> = from_zero("columns").map(|j| j as usize).collect();
    let of_row: Vec<_> = from_zero("clusters").collect();
    let clusters =
        of_row.iter().max().map(|&last| Clusters { of_row: &of_row, count: last as usize + 1 });
    let design = fields.get("design").as_list().map(|design| inputs::design(&design));
    let question = match (fields.get("kind").as_str(), &design) {
        (Some("predictions"), Some(design)) => Question::Predictions(design),
        (Some("sandwich"), _) => Question::Sandwich(&columns, clusters),
        (Some("variances"), _) => Question::Variances(&columns),
        _ => Question::Covariance(&columns),
    };
    with_objective(&problem, &session, |objective, workers| {
        let found = answer(objective, reals(&fields.get("coefficients")), &question, workers)?;
        Ok(found.as_ref().map_or_else(Robj::default, outputs::matrix))
    })
}

#[extendr]
fn rust_sparse_is_sound(matrix: Robj) -> bool {
    inputs::compressed(&matrix).is_sound()
}

#[extendr]
fn rust_sparse_flaws(matrix: Robj) -> Robj {
    inputs::compressed(&matrix).flaws().map_or_else(Robj::default, |flaws| outputs::reals(&flaws))
}

#[extendr]
fn rust_lazy_procedure(problem: List, plan: List, session: List) -> Robj {
    with_objective(&problem, &session, |objective, workers| {
        let run = run_lazily(objective, &procedure::plan(&plan), workers)?;
        Ok(run.map_or_else(Robj::default, procedure::run))
    })
}

#[extendr]
fn rust_rare_moments(problem: List, session: List) -> Robj {
    with_objective(&problem, &session, |objective, workers| {
        let RareMoments { means, spreads, shares } = rare_moments(objective, workers)?;
        Ok(list!(means = means, spreads = spreads, shares = shares).into())
    })
}

#[extendr]
fn rust_misfit(problem: List, coefficients: Robj, session: List) -> Robj {
    with_objective(&problem, &session, |objective, workers| {
        let [deviance, pearson] = misfit(&objective, reals(&coefficients), workers)?;
        Ok(list!(deviance = deviance, pearson = pearson).into())
    })
}

extendr_module! {
    mod wide;
    fn rust_lazy_procedure;
    fn rust_rare_moments;
    fn rust_misfit;
    fn rust_infinite_cells;
    fn rust_fit_wide;
    fn rust_wide_answer;
    fn rust_sparse_is_sound;
    fn rust_sparse_flaws;
}
