//! How close a rebuilt matrix is to its original.

use candle_core::{DType, Device, Result, Tensor};

/// The cosine similarity of two matrices, each taken as one long vector.
///
/// It sums in f64. It converts a row at a time, so that no whole matrix is copied to f64.
pub fn cosine(a: &Tensor, b: &Tensor) -> Result<f64> {
    let a = a.to_device(&Device::Cpu)?;
    let b = b.to_device(&Device::Cpu)?;
    let mut dot_product = 0.0;
    let mut a_squared = 0.0;
    let mut b_squared = 0.0;
    for row in 0..a.dim(0)? {
        let a_row = row_in_f64(&a, row)?;
        let b_row = row_in_f64(&b, row)?;
        for (x, y) in a_row.into_iter().zip(b_row) {
            dot_product += x * y;
            a_squared += x * x;
            b_squared += y * y;
        }
    }
    Ok(dot_product / f64::sqrt(a_squared * b_squared))
}

fn row_in_f64(matrix: &Tensor, row: usize) -> Result<Vec<f64>> {
    matrix.get(row)?.to_dtype(DType::F64)?.to_vec1()
}
