//! The functions that R calls for `implicitsgd_core::simulation`.

use extendr_api::prelude::*;
use implicitsgd_core::fit::Trace;
use implicitsgd_core::simulation::matching::{Problem, Simulator, solve};
use implicitsgd_core::simulation::network::{
    Dyad, Fit, Kind, Network, Request, Sampling, Side, Term, fit, simulate,
};
use implicitsgd_core::simulation::{Estimate, Failure, Outcome};
use implicitsgd_core::{Result, Vector, Workers};

use crate::borrow::{Fields, integers, reals};
use crate::callback::UserFunction;
use crate::outputs::{self, matrix};
use crate::with_workers;

/// The user's `simulate`, with R's generator.
struct UserSimulator {
    function: UserFunction,
    seed_name: Robj,
    /// The call `globalenv()$.Random.seed`.
    find_seed: Robj,
    /// The generator's state at the mark, and where it had got to before the rewind.
    marked: Robj,
    abandoned: Robj,
}

impl Simulator for UserSimulator {
    fn simulate(&mut self, step: usize, theta: &[f64], out: &mut [f64]) -> Result<bool> {
        self.function.try_call(step, theta, false, f64::is_finite, out)
    }

    fn mark(&mut self) {
        let mut seed = self.find_seed.eval().unwrap_or_default();
        // A second call may live on numbers that the first left over, as Box-Muller normals do.
        // The stream must move on even so.
        if !seed.is_null() && integers(&seed) == integers(&self.marked) {
            seed = self.abandoned.clone();
            self.set_seed(&seed);
        }
        self.marked = seed;
    }

    fn rewind(&mut self) {
        self.abandoned = self.find_seed.eval().unwrap_or_default();
        self.set_seed(&self.marked);
    }
}

impl UserSimulator {
    fn set_seed(&self, seed: &Robj) {
        if !seed.is_null() {
            global_env().set_local(&self.seed_name, seed);
        }
    }
}

fn vector(values: &Vector) -> Robj {
    outputs::reals(values.as_slice())
}

fn estimate(estimate: &Estimate) -> List {
    list!(
        coefficients = vector(&estimate.theta),
        sampling = matrix(&estimate.sampling),
        monte_carlo = matrix(&estimate.monte_carlo),
        expected = vector(&estimate.expected),
        misfit = estimate.misfit,
        spare = estimate.spare as i32
    )
}

/// A list of the `value` or else the `fault`, and of the trace.
fn report(outcome: Outcome<List>, trace: &Trace) -> Result<Robj> {
    let blamed = |kind: &str, shares: Vector| list!(kind = kind, shares = vector(&shares));
    let (value, fault): (Robj, Robj) = match outcome {
        Ok(value) => (value.into(), ().into()),
        Err(failure) => {
            let fault = match failure {
                Failure::Core(error) => return Err(error),
                Failure::Undefined { step, theta } => {
                    list!(kind = "undefined", step = step as f64, theta = vector(&theta))
                }
                Failure::Constant(shares) => blamed("constant", shares),
                Failure::Unidentified(shares) => blamed("unidentified", shares),
                Failure::Boundary(shares) => blamed("boundary", shares),
                Failure::Runaway => list!(kind = "runaway"),
                Failure::Stuck => list!(kind = "stuck"),
                Failure::Unmatched { distance } => list!(kind = "unmatched", distance = distance),
            };
            (().into(), fault.into())
        }
    };
    let trace = match trace.steps.is_empty() {
        true => Robj::default(),
        false => list!(steps = outputs::steps(trace), path = outputs::path(trace)).into(),
    };
    Ok(list!(value = value, fault = fault, trace = trace).into())
}

#[extendr]
fn rust_mc_sgd(problem: List, session: List) -> Robj {
    let fields = Fields::new(&problem);
    let [observed, start, lower, upper] =
        ["observed", "start", "lower", "upper"].map(|name| reals(&fields.get(name)));
    let steps = fields.number("steps").unwrap_or_default() as usize;
    let seed_name = Robj::from(Symbol::from_string(".Random.seed"));
    let mut simulator = UserSimulator {
        function: UserFunction::new(&session, "simulate").expect("a simulator"),
        find_seed: lang!("$", global_env(), seed_name.clone()),
        seed_name,
        marked: Robj::default(),
        abandoned: Robj::default(),
    };
    with_workers(&session, false, |workers| {
        let (problem, mut trace) =
            (Problem { observed, start, lower, upper, steps }, Trace::default());
        let outcome = solve(&problem, &mut simulator, &mut trace, workers);
        report(outcome.map(|found| estimate(&found)), &trace)
    })
}

fn term<'call>(term: &Robj) -> Term<'call> {
    let fields = Fields::new(&term.as_list().unwrap_or_default());
    let count = |name| fields.number(name).unwrap_or_default() as usize;
    let leg = |name| if fields.flag(name) { Side::Out } else { Side::In };
    let kind = match fields.get("kind").as_str() {
        Some("ends") => Kind::Ends,
        Some("covariate") => Kind::Covariate,
        Some("difference") => Kind::Difference(fields.number("power").unwrap_or_default()),
        Some("mutual") => Kind::Mutual,
        Some("mutual_ends") => Kind::MutualEnds,
        Some("degrees") => Kind::Degrees { within: fields.flag("within") },
        Some("triangles") => {
            Kind::Triangles { transitive: fields.flag("transitive"), cyclic: fields.flag("cyclic") }
        }
        Some("partners") => Kind::Partners {
            legs: [leg("from_tail"), leg("from_head")],
            reciprocal: fields.flag("reciprocal"),
        },
        _ => Kind::Ties,
    };
    Term {
        kind,
        width: fields.get("names").len(),
        groups: integers(&fields.get("groups")),
        split: fields.flag("split"),
        values: reals(&fields.get("values")),
        functions: count("functions"),
        ends: [fields.flag("tail"), fields.flag("head")],
    }
}

/// R's ties are a matrix with a column for each, and count nodes from one.
fn network<'call>(model: &List, workers: &Workers) -> Result<Network<'call>> {
    let fields = Fields::new(model);
    let ties: Vec<Dyad> = (integers(&fields.get("ties")).as_chunks::<2>().0.iter())
        .map(|tie| [tie[0] as u32 - 1, tie[1] as u32 - 1])
        .collect();
    let terms: Vec<_> = fields.elements("terms").iter().map(term).collect();
    let nodes = fields.number("size").unwrap_or_default() as usize;
    Network::new(nodes, fields.flag("directed"), &ties, &terms, workers)
}

#[extendr]
fn rust_ergm_statistics(model: List, session: List) -> Robj {
    with_workers(&session, false, |workers| Ok(vector(&network(&model, workers)?.statistics)))
}

#[extendr]
fn rust_ergm_fit(model: List, request: List, session: List) -> Robj {
    let fields = Fields::new(&request);
    let request = Request {
        start: Some(reals(&fields.get("start"))).filter(|start| !start.is_empty()),
        steps: fields.number("steps").map(|steps| steps as usize),
        seed: fields.number("seed").unwrap_or_default() as u64,
    };
    with_workers(&session, true, |workers| {
        let mut trace = Trace::default();
        let outcome = fit(network(&model, workers)?, &request, &mut trace, workers);
        let value = outcome.map(|fit| match fit {
            Fit::Exact { theta, covariance, log_likelihood } => {
                let exact = list!(coefficients = vector(&theta), sampling = matrix(&covariance));
                list!(estimate = exact, log_likelihood = log_likelihood)
            }
            Fit::Simulated { estimate: found, interval } => {
                list!(estimate = estimate(&found), interval = interval as f64)
            }
        });
        report(value, &trace)
    })
}

#[extendr]
fn rust_ergm_simulate(model: List, request: List, session: List) -> Robj {
    let fields = Fields::new(&request);
    let sampling = Sampling {
        theta: reals(&fields.get("theta")),
        count: fields.number("count").unwrap_or_default() as usize,
        interval: fields.number("interval").map(|interval| interval as usize),
        seed: fields.number("seed").unwrap_or_default() as u64,
    };
    with_workers(&session, true, |workers| {
        let (mut statistics, mut ties) = (Vec::new(), Vec::new());
        let with_ties = fields.flag("with_ties");
        let keep = |network: &Network| {
            statistics.extend(network.statistics.iter());
            if with_ties {
                let nodes: Vec<_> =
                    network.ties().iter().flatten().map(|&n| n as i32 + 1).collect();
                ties.push(Robj::from(nodes));
            }
        };
        let outcome = simulate(&network(&model, workers)?, &sampling, keep, workers);
        let drawn = list!(statistics = outputs::reals(&statistics), ties = List::from_values(ties));
        report(outcome.map(|()| drawn), &Trace::default())
    })
}

extendr_module! {
    mod simulation;
    fn rust_mc_sgd;
    fn rust_ergm_statistics;
    fn rust_ergm_fit;
    fn rust_ergm_simulate;
}
