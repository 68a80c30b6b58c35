//! From the lists that describe a response and a model to the core's types.

use extendr_api::prelude::*;
use implicitsgd_core::data::{Column, Rows};
use implicitsgd_core::loss::{Glm, Link, Loss, Variance};
use implicitsgd_core::objective::Response;

use crate::borrow::{Fields, integers};
use crate::callback::CallbackLoss;
use crate::inputs::column;

/// A factor's `failure` code counts as 0 and its others as 1. Where `prepared`, the values and the
/// weights hold the fitted rows alone.
pub fn response<'call>(response: &List) -> Response<'call> {
    let fields = Fields::new(response);
    let values = fields.get("values");
    Response {
        values: match fields.number("failure") {
            Some(code) => Column::OtherThan(integers(&values), code as i32),
            None => column(&values).unwrap_or(Column::Real(&[])),
        },
        weights: column(&fields.get("weights")),
        offsets: fields.elements("offsets").iter().filter_map(column).collect(),
        own_rows: fields.flag("prepared").then(|| Rows::Span(0..values.len())),
    }
}

pub enum Family {
    Native(Glm),
    Callback(CallbackLoss),
}

impl Family {
    /// Native where `variance` and `link` name one; else `derivatives` is an R function.
    pub fn new(family: &List) -> Self {
        let fields = Fields::new(family);
        let native = || {
            let variance = match fields.get("variance").as_str()? {
                "constant" => Variance::Constant,
                "mu(1-mu)" => Variance::Binomial,
                "mu" => Variance::Mean,
                "mu^2" => Variance::Squared,
                "mu^3" => Variance::Cubed,
                _ => return None,
            };
            let link = match fields.get("link").as_str()? {
                "identity" => Link::Identity,
                "log" => Link::Log,
                "inverse" => Link::Inverse,
                "1/mu^2" => Link::InverseSquare,
                "sqrt" => Link::Sqrt,
                "logit" => Link::Logit,
                "probit" => Link::Probit,
                "cauchit" => Link::Cauchit,
                "cloglog" => Link::Cloglog,
                _ => return None,
            };
            Glm::new(variance, link)
        };
        native().map_or_else(
            || Self::Callback(CallbackLoss::new(fields.get("derivatives"))),
            Self::Native,
        )
    }

    pub fn loss(&self) -> &dyn Loss {
        match self {
            Self::Native(glm) => glm,
            Self::Callback(callback) => callback,
        }
    }

    pub fn variance(&self) -> Option<Variance> {
        match self {
            Self::Native(glm) => Some(glm.variance()),
            Self::Callback(_) => None,
        }
    }

    pub fn is_native(&self) -> bool {
        self.variance().is_some()
    }
}
