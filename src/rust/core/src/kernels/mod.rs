//! The hot loops. Each is compiled for several instruction sets, and `pulp` picks one at run time.

pub mod cross;
pub mod math;
pub mod quantized;
pub mod rows;
pub mod scatter;
pub mod vector;

#[cfg(test)]
mod tests;
