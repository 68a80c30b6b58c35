//! Newton's step overshoots exponentially in a column whose rows all sit in a flat tail of the
//! loss, as those of a rare level easily do. A shorter step overall would hold back every other
//! column with it, so such a column is stiffened on its own.

use crate::Vector;

/// For a loss of unit scale and each column, the factor by which to multiply its curvature. A step that would move the
/// predictor by `r > 1` then moves it by about `log2(1 + r)`.
pub fn stiffening(magnitudes: Vector, score: &Vector, diagonal: &[f64]) -> Vector {
    magnitudes.map_with_location(|j, _, magnitude| {
        let reach = magnitude * score[j].abs() / diagonal[j];
        if reach > 1.0 && reach.is_finite() { reach / (1.0 + reach).log2() } else { 1.0 }
    })
}
