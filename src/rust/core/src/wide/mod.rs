//! Fits with too many columns for a dense information matrix.
