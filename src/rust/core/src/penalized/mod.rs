//! The lasso, ridge regression and the elastic net, for one penalty or along a path of them.
//!
//! Proximal Newton steps are taken on a working set of standardised columns, and the other columns
//! join it when they break the conditions of optimality. Each step minimises a quadratic model of
//! the loss plus the penalty: exactly, on the members' cross-products, where these are affordable,
//! and else by conjugate gradients on the columns themselves.

mod active_set;
mod classes;
mod column;
mod cross;
mod factor;
mod gram;
mod information;
mod iterative;
mod likelihood;
mod meeting;
mod passes;
mod path;
mod planner;
mod reduction;
mod rounded;
mod screen;
mod sliced;
mod solver;
mod standard;
mod subproblem;
mod working_set;

pub use information::cox_information;
pub use likelihood::Model;
pub use path::{Fitted, Lambdas, Path, Settings, fit_paths};
pub use solver::{Coefficients, Outcome, Solution};
