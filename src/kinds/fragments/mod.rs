//! Weights as low-rank fragments: a truncated SVD, dealt out with the most important components first.

mod codec;
mod lrdf;
mod progressive;
mod store;
mod svd;

pub use self::lrdf::Lrdf;
pub use self::progressive::Progressive;

const UNPREDICTABLE: &str = "it measures what real values do, and a prediction has none";
