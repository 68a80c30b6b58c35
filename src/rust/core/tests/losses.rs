//! Each family's derivatives against differences of its own deviance, and the implicit solver
//! against roots worked out elsewhere.

use implicitsgd_core::loss::{Derivatives, Glm, Link, Loss, Observations, Variance};
use implicitsgd_core::method::{Accuracy, solve_implicit};

const MEAN_LINKS: [Link; 5] =
    [Link::Identity, Link::Log, Link::Inverse, Link::InverseSquare, Link::Sqrt];
const BINARY_LINKS: [Link; 4] = [Link::Logit, Link::Probit, Link::Cauchit, Link::Cloglog];

/// The score, the expected and observed curvatures, and the deviance.
fn row(glm: Glm, y: f64, eta: f64) -> [f64; 4] {
    let mut out = Derivatives::boxed();
    let rows = Observations { response: &[y], weights: &[1.0], predictor: &[eta] };
    glm.evaluate(rows, true, &mut out).unwrap();
    [out.score[0], out.expected[0], out.observed[0], out.deviance[0]]
}

fn assert_close(found: f64, wanted: f64, what: &str) {
    assert!(
        (found - wanted).abs() <= 1e-6 * (1.0 + wanted.abs()),
        "{what}: {found} against {wanted}"
    );
}

fn check_derivatives(glm: Glm, y: f64, eta: f64) {
    let step = 1e-5;
    let ([score, _, observed, _], above, below) =
        (row(glm, y, eta), row(glm, y, eta + step), row(glm, y, eta - step));
    let what = format!("{glm:?} at y = {y}, eta = {eta}");
    assert_close(score, (below[3] - above[3]) / (4.0 * step), &what);
    assert_close(observed, (below[0] - above[0]) / (2.0 * step), &what);
}

#[test]
fn scores_and_curvatures_are_derivatives_of_the_deviance() {
    for variance in [Variance::Constant, Variance::Mean, Variance::Squared, Variance::Cubed] {
        for link in MEAN_LINKS {
            for (y, eta) in [(0.3, 0.7), (4.0, 1.9), (2.0, 0.4)] {
                check_derivatives(Glm::new(variance, link).unwrap(), y, eta);
            }
        }
    }
    for y in [0.0, 0.3, 1.0] {
        for link in BINARY_LINKS {
            for eta in [-45.0, -31.0, -4.0, -0.2, 0.6, 3.0] {
                check_derivatives(Glm::new(Variance::Binomial, link).unwrap(), y, eta);
            }
        }
        check_derivatives(Glm::new(Variance::Binomial, Link::Log).unwrap(), y, -0.8);
    }
}

#[test]
fn the_expected_curvature_is_the_mean_of_the_observed_one() {
    for link in BINARY_LINKS {
        let glm = Glm::new(Variance::Binomial, link).unwrap();
        let (success, failure) = (row(glm, 1.0, 0.8), row(glm, 0.0, 0.8));
        let chance = (-0.5 * success[3]).exp();
        assert_close(success[1], chance * success[2] + (1.0 - chance) * failure[2], "curvature");
        assert_close(row(glm, chance, 0.8)[3], 0.0, "deviance at the mean");
    }
}

#[test]
fn binary_losses_stay_finite_far_into_the_tails() {
    for link in BINARY_LINKS {
        for (y, eta) in [(0.0, 1e3), (1.0, 1e3), (0.0, -1e3), (1.0, -1e3)] {
            let values = row(Glm::new(Variance::Binomial, link).unwrap(), y, eta);
            assert!(values.iter().all(|value| value.is_finite()), "{link:?} {y} {eta} {values:?}");
        }
    }
}

#[test]
fn a_mean_out_of_range_gives_nan() {
    let cases = [
        (Variance::Mean, Link::Identity, -1.0),
        (Variance::Binomial, Link::Log, 0.1),
        (Variance::Mean, Link::Sqrt, -2.0),
    ];
    for (variance, link, eta) in cases {
        let [score, .., deviance] = row(Glm::new(variance, link).unwrap(), 0.0, eta);
        assert!(score.is_nan() && deviance.is_nan());
    }
}

/// One implicit step at rate 1 on a row with `x = 1`.
fn implicit_step(glm: Glm, y: f64, eta: f64) -> f64 {
    let sign = row(glm, y, eta)[0].signum();
    let accuracy = Accuracy { tolerance: 1e-12, self_concordant: glm == Glm::POISSON };
    let equation = |u: f64| {
        let [score, _, observed, _] = row(glm, y, eta + sign * u);
        (u - sign * score, 1.0 + observed)
    };
    eta + sign * solve_implicit(&mut |u| Ok(equation(u)), equation(0.0), accuracy).unwrap()
}

#[test]
fn the_implicit_solver_finds_known_roots() {
    let cases = [
        (Variance::Binomial, Link::Logit, 1.0, 0.0, 0.401_058_137_5),
        (Variance::Binomial, Link::Probit, 1.0, 0.0, 0.506_054_469_0),
        (Variance::Squared, Link::Log, 5.0, 0.0, 0.944_455_779_4),
        (Variance::Mean, Link::Log, 1001.0, 0.0, 6.901_835_958),
        (Variance::Mean, Link::Log, 0.0, 1000.0, 6.900_830_527_6),
    ];
    for (variance, link, y, start, root) in cases {
        let found = implicit_step(Glm::new(variance, link).unwrap(), y, start);
        assert!((found - root).abs() < 1e-9, "{link:?}: {found} against {root}");
    }
}
