//! Weights as low-rank fragments.
//!
//! A truncated SVD writes a matrix as a sum of rank-1 components, from the largest down. A fragment
//! is a run of consecutive components, so each fragment that arrives refines the matrix.

mod codec;
mod cosine;
mod lrdf;
mod matrix;
mod progressive;
mod qr;
mod shared;
mod svd;

pub use self::lrdf::Lrdf;
pub use self::progressive::Progressive;
