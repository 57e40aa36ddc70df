//! Running sums of tensors.

use candle_core::{Result, Tensor};

/// Adds `term` to a sum that starts as `None`. Starting from zeros would take one more tensor.
pub fn add_to(sum: &mut Option<Tensor>, term: Tensor) -> Result<()> {
    let total = match sum.take() {
        Some(earlier) => (earlier + term)?,
        None => term,
    };
    *sum = Some(total);
    Ok(())
}
