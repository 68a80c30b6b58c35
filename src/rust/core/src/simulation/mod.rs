//! Likelihoods that can only be simulated.
