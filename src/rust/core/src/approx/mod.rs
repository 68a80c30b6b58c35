//! Roots and quantiles by stochastic approximation.
