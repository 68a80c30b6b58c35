//! The edges of a function's domain, and coordinates that never cross them.

use super::oracle::{Oracle, Outcome};
use crate::Vector;

/// Where most domains end. These are tried first, and give an edge to rounding.
const USUAL_EDGES: [f64; 2] = [0.0, 1.0];
const MOST_CUTS: usize = 20;
/// Further calls at a point that must all be undefined for it to lie outside the domain.
const CONFIRMATIONS: usize = 2;
/// Keeps a function's own products of theta finite.
const MOST_EXPONENT: f64 = 200.0;

/// Maps the real line onto the known range of one unknown: through a logarithm where that has one
/// edge, and a logit where it has two.
#[derive(Clone, Copy)]
pub struct Scale {
    edges: [f64; 2],
    /// The logarithm or logit whose coordinate is zero.
    origin: f64,
}

impl Scale {
    pub const PLAIN: Self = Self { edges: [f64::NEG_INFINITY, f64::INFINITY], origin: 0.0 };

    pub fn is_plain(self) -> bool {
        !self.edges.iter().any(|edge| edge.is_finite())
    }

    /// The coordinate to start from, once the scale has been centred on `theta`.
    pub fn start(self, theta: f64) -> f64 {
        if self.is_plain() { theta } else { 0.0 }
    }

    /// With its origin at `theta`, or just within the edges where that is not.
    fn centred(self, theta: f64, margin: f64) -> Self {
        let [low, high] = self.edges;
        if self.is_plain() {
            return self;
        }
        let margin = margin.min((high - low) / 4.0);
        let near = |edge: f64, inward: f64| (theta - edge) * inward < 1e-6 * margin;
        let theta = match (near(low, 1.0), near(high, -1.0)) {
            (true, _) => low + margin,
            (_, true) => high - margin,
            _ => theta,
        };
        Self { origin: self.origin + self.coordinate(theta), ..self }
    }

    pub fn theta(self, coordinate: f64) -> f64 {
        let [low, high] = self.edges;
        let odds = || (coordinate + self.origin).clamp(-MOST_EXPONENT, MOST_EXPONENT).exp();
        match self.edges.map(f64::is_finite) {
            [false, false] => coordinate,
            [true, false] => low + odds(),
            [false, true] => high - 1.0 / odds(),
            [true, true] => (low + (high - low) / (1.0 + 1.0 / odds())).min(high),
        }
    }

    pub fn coordinate(self, theta: f64) -> f64 {
        if self.is_plain() {
            return theta;
        }
        let [above, below] = self.gaps(theta).map(|gap| gap.max(f64::MIN_POSITIVE).ln());
        above - below - self.origin
    }

    /// The derivative of theta in the coordinate.
    pub fn stretch(self, theta: f64) -> f64 {
        let ([above, below], width) = (self.gaps(theta), self.edges[1] - self.edges[0]);
        above * below / if width.is_finite() { width } else { 1.0 }
    }

    /// As `stretch`, but the secant across a 95% interval for a coordinate with this `variance`.
    /// Near an edge the derivative would make an unknown theta look precise.
    pub fn secant(self, coordinate: f64, variance: f64) -> f64 {
        let reach = 2.0 * variance.sqrt();
        if self.is_plain() || reach < 1e-3 {
            return self.stretch(self.theta(coordinate));
        }
        (self.theta(coordinate + reach) - self.theta(coordinate - reach)) / (2.0 * reach)
    }

    /// The distances to the edges, with 1 for an edge that there is not.
    fn gaps(self, theta: f64) -> [f64; 2] {
        let gap =
            |edge: f64, inward: f64| if edge.is_finite() { (theta - edge) * inward } else { 1.0 };
        [gap(self.edges[0], 1.0), gap(self.edges[1], -1.0)]
    }
}

/// Whether the function is undefined at `outside` because that is beyond the points where it has
/// been defined. If not, it has failed.
pub fn is_beyond_edge(oracle: &mut Oracle, outside: &Vector) -> Outcome<bool> {
    let Some(inside) = oracle.nearest_tried(outside) else { return Ok(false) };
    if inside == *outside || oracle.left() <= CONFIRMATIONS {
        return Ok(false);
    }
    for _ in 0..CONFIRMATIONS {
        if oracle.is_defined(outside)? {
            return Ok(false);
        }
    }
    oracle.is_defined(&inside)
}

/// Finds an edge that `outside` is beyond, and moves to coordinates that respect it. Returns the
/// latest estimate in those, or `None` if no edge explains the undefined value.
pub fn learn_edge(oracle: &mut Oracle, outside: &Vector) -> Outcome<Option<Vector>> {
    let needed = CONFIRMATIONS + 1 + outside.len() + MOST_CUTS;
    let (Some(mut point), true) = (oracle.nearest_tried(outside), oracle.left() > 2 * needed)
    else {
        return Ok(None);
    };
    if !is_beyond_edge(oracle, outside)? {
        return Ok(None);
    }
    for j in 0..point.len() {
        let inside = std::mem::replace(&mut point[j], outside[j]);
        if inside == outside[j] || oracle.is_defined(&point)? {
            continue;
        }
        let mut scales = oracle.scales().to_vec();
        scales[j].edges[usize::from(outside[j] > inside)] =
            last_defined(inside, outside[j], |value| {
                point[j] = value;
                oracle.is_defined(&point)
            })?;
        let (latest, margin) = (oracle.latest().clone(), (outside[j] - inside).abs());
        let scales = scales.iter().zip(&latest).map(|(scale, &at)| scale.centred(at, margin));
        return Ok(Some(oracle.start_again(scales.collect())));
    }
    Ok(None)
}

fn last_defined(
    mut inside: f64,
    mut outside: f64,
    mut is_defined: impl FnMut(f64) -> Outcome<bool>,
) -> Outcome<f64> {
    let (inward, first_gap) = ((inside - outside).signum(), (inside - outside).abs());
    let beside = |edge: f64| [inward, -inward].map(|side| edge + side * (1e-15 * edge).max(1e-100));
    for _ in 0..MOST_CUTS {
        let between = |cut: &f64| (inside - cut) * inward > 0.0 && (cut - outside) * inward > 0.0;
        let cut = USUAL_EDGES.into_iter().flat_map(beside).find(between);
        let cut = cut.unwrap_or(inside.midpoint(outside));
        if is_defined(cut)? {
            inside = cut;
        } else {
            outside = cut;
        }
        if (inside - outside).abs() < 1e-9 * first_gap {
            break;
        }
    }
    Ok(inside)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scale_inverts_itself_and_knows_its_derivative() {
        for edges in [[0.0, f64::INFINITY], [f64::NEG_INFINITY, 7.0], [-1.0, 3.0]] {
            let scale = Scale { edges, origin: 0.0 }.centred(2.0, 1.0);
            assert!((scale.theta(0.0) - 2.0).abs() < 1e-12);
            let theta = scale.theta(0.7);
            assert!((scale.coordinate(theta) - 0.7).abs() < 1e-12);
            assert!((scale.secant(0.7, 1e-6) / scale.stretch(theta) - 1.0).abs() < 1e-5);
            assert!(scale.theta(-1e9) >= edges[0] && scale.theta(1e9) <= edges[1]);
        }
    }
}
