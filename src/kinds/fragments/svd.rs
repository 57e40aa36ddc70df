//! A randomized truncated SVD (Halko, Martinsson and Tropp, 2011), with shifted power iterations.
//!
//! In the comments, A is the matrix, A' is its transpose, and Q is an orthonormal basis for A's
//! leading left singular vectors.

use candle_core::{Device, Error, Result, Tensor, bail};
use faer::{Mat, MatRef, Scale, Side};
use rand::Rng;
use rand_distr::StandardNormal;

use super::qr::{map_values, orthonormalize};
use crate::model::random;

/// How many more columns than the rank the basis has.
///
/// Weights have a flat spectrum, on which the textbook's oversampling of 10 and its 2 iterations
/// miss the best cosine by 0.026.
const OVERSAMPLING: usize = 64;
const POWER_ITERATIONS: usize = 7;
/// Smaller eigenvalues are raised to this, since a factor is divided by a root of each.
const MIN_EIGENVALUE: f64 = 1e-12;

/// A matrix as `left' × right`. Each row is one component, from the largest down.
///
/// Both factors are scaled by the square roots of the singular values.
#[derive(Clone)]
pub struct Factors {
    /// `[rank, rows]`
    pub left: Tensor,
    /// `[rank, columns]`
    pub right: Tensor,
}

/// The `rank` largest components of an f32 matrix, or all of them if it has fewer.
pub fn factorize(matrix: &Tensor, rank: usize) -> Result<Factors> {
    let (rows, columns) = matrix.dims2()?;
    let mut values = matrix.flatten_all()?.to_vec1::<f32>()?;
    let largest = largest_magnitude(&values);
    if !largest.is_finite() {
        bail!("the matrix holds values that are not finite");
    }
    // Scaling the values to at most 1 keeps their squares from overflowing or vanishing.
    let scale = if largest.is_normal() { largest } else { 1.0 };
    for value in &mut values {
        *value /= scale;
    }
    let scaled = MatRef::from_row_major_slice(&values, rows, columns);
    if rows <= columns {
        factorize_wide(scaled, rank, scale)
    } else {
        let transposed = factorize_wide(scaled.transpose(), rank, scale)?;
        Ok(Factors { left: transposed.right, right: transposed.left })
    }
}

/// Unlike `f32::max`, this gives NaN if any value is NaN.
fn largest_magnitude(values: &[f32]) -> f32 {
    // Positive floats sort as their bits do, with infinity and NaN last.
    let bits = values.iter().map(|value| value.abs().to_bits()).max();
    f32::from_bits(bits.unwrap_or(0))
}

/// The factors of `scale × a`, where `a` has no more rows than columns.
fn factorize_wide(a: MatRef<f32>, rank: usize, scale: f32) -> Result<Factors> {
    let basis_width = rank.saturating_add(OVERSAMPLING).min(a.nrows());
    let rank = rank.min(a.nrows());
    let basis = find_basis(a, basis_width);

    // With B = A' Q and the eigendecomposition B' B = Z S² Z', A is about (Q Z) (B Z)'.
    let b = a.transpose() * &basis;
    let b_f64 = map_values(&b, f64::from);
    let eigen = (b_f64.transpose() * &b_f64)
        .self_adjoint_eigen(Side::Lower)
        .map_err(|error| Error::msg(format!("the SVD failed: {error:?}")))?;
    let z = map_values(&eigen.U().to_owned(), |value| value as f32);
    let eigenvalues: Vec<f64> = eigen.S().column_vector().iter().copied().collect();

    // The columns of Q Z have length 1, and those of B Z have length S. Multiplying the first by
    // (S²)^¼ and dividing the second by it gives both the length √S.
    let left = to_factor(&(&basis * &z), &eigenvalues, 0.25, rank, scale)?;
    let right = to_factor(&(&b * &z), &eigenvalues, -0.25, rank, scale)?;
    Ok(Factors { left, right })
}

/// Finds Q, with `width` columns, by power iteration from a random start.
fn find_basis(a: MatRef<f32>, width: usize) -> Mat<f32> {
    let mut rng = random::generator(0, "svd");
    let mut basis = Mat::<f32>::from_fn(a.nrows(), width, |_, _| rng.sample(StandardNormal));
    // A basis of the whole space needs no refining.
    let iterations = if width == a.nrows() { 1 } else { POWER_ITERATIONS };
    let mut shift = 0f32;
    for iteration in 0..iterations {
        let product = a * (a.transpose() * &basis) - Scale(shift) * &basis;
        let qr = orthonormalize(&product, &mut rng);
        basis = map_values(&qr.q, |value| value as f32);
        // Subtracting up to half of the basis's least eigenvalue from A A' keeps the order of the
        // eigenvalues, and about doubles their relative gaps. The random start estimates none.
        if iteration > 0 {
            let least_shifted_eigenvalue = qr.last_diagonal as f32;
            shift = shift.max(least_shifted_eigenvalue.midpoint(shift));
        }
    }
    basis
}

/// Makes a factor's rows from the `rank` columns of `vectors` that have the largest eigenvalues.
///
/// Each is multiplied by its eigenvalue to the `power`, and by the square root of `scale`.
fn to_factor(
    vectors: &Mat<f32>,
    eigenvalues: &[f64],
    power: f64,
    rank: usize,
    scale: f32,
) -> Result<Tensor> {
    let mut values = Vec::with_capacity(rank * vectors.nrows());
    // faer gives the eigenvalues smallest first.
    for (column, eigenvalue) in eigenvalues.iter().enumerate().rev().take(rank) {
        let multiplier = eigenvalue.max(MIN_EIGENVALUE).powf(power) as f32 * scale.sqrt();
        values.extend(vectors.col(column).iter().map(|value| value * multiplier));
    }
    Tensor::from_vec(values, (rank, vectors.nrows()), &Device::Cpu)
}

#[cfg(test)]
mod tests {
    use candle_core::DType;

    use super::*;
    use crate::domain::case::Definition;
    use crate::domain::protocol::PrepareRequest;
    use crate::kinds::fragments::cosine::cosine;
    use crate::kinds::fragments::matrix::seeded_matrix;
    use crate::kinds::pretrained::{checkpoint, source};

    /// The sum of the first `rank` components.
    fn rebuild(factors: &Factors, rank: usize) -> Tensor {
        let left = factors.left.narrow(0, 0, rank).unwrap();
        let right = factors.right.narrow(0, 0, rank).unwrap();
        left.t().unwrap().matmul(&right).unwrap()
    }

    fn exact_singular_values(matrix: &Tensor) -> Vec<f32> {
        let rows = matrix.to_vec2::<f32>().unwrap();
        let matrix = Mat::from_fn(rows.len(), rows[0].len(), |row, column| rows[row][column]);
        matrix.singular_values().unwrap()
    }

    fn sum_of_squares(values: &[f32]) -> f64 {
        values.iter().map(|&value| f64::from(value).powi(2)).sum()
    }

    /// Checks the cosine at each of the rising `ranks` against the exact SVD's, which is the best
    /// that any matrix of that rank can reach.
    #[track_caller]
    fn assert_near_the_best(matrix: &Tensor, ranks: &[usize]) {
        let exact = exact_singular_values(matrix);
        let factors = factorize(matrix, *ranks.last().unwrap()).unwrap();
        for &rank in ranks.iter().filter(|&&rank| rank <= exact.len()) {
            let found = cosine(&rebuild(&factors, rank), matrix).unwrap();
            let best = (sum_of_squares(&exact[..rank]) / sum_of_squares(&exact)).sqrt();
            assert!(
                (found - best).abs() < 0.002,
                "{:?} at rank {rank}: {found} against {best}",
                matrix.shape()
            );
        }
    }

    #[test]
    fn the_cosine_is_that_of_the_exact_svd_on_synthetic_matrices() {
        for (rows, columns, structure) in
            [(1024, 1024, 0.0), (1024, 1024, 0.1), (1500, 300, 0.0), (150, 900, 0.1), (4, 9, 0.0)]
        {
            let matrix = seeded_matrix(rows, columns, structure, 0).unwrap();
            assert_near_the_best(&matrix, &[4, 32, 128]);
        }
    }

    #[test]
    fn a_falling_spectrum_is_found_however_steep() -> Result<()> {
        let left = seeded_matrix(400, 300, 0.0, 1)?;
        let right = seeded_matrix(300, 500, 0.0, 2)?;
        for decay in [0.99f32, 0.98, 0.975, 0.97, 0.95, 0.8] {
            let spectrum =
                Tensor::from_iter((0..300).map(|index| decay.powi(index)), &Device::Cpu)?;
            let matrix = left.broadcast_mul(&spectrum)?.matmul(&right)?;
            assert_near_the_best(&matrix, &[4, 32, 128]);
        }
        Ok(())
    }

    /// A square matrix of rank `blocks`, whose diagonal blocks are filled with `value`.
    fn block_diagonal(side: usize, blocks: usize, value: f32) -> Result<Tensor> {
        let block_side = side / blocks;
        let mut values = Vec::new();
        for row in 0..side {
            for column in 0..side {
                let is_in_a_block = row / block_side == column / block_side;
                values.push(if is_in_a_block { value } else { 0.0 });
            }
        }
        Tensor::from_vec(values, (side, side), &Device::Cpu)
    }

    #[test]
    fn a_matrix_of_low_rank_or_extreme_scale_is_rebuilt_whole() -> Result<()> {
        for (blocks, scale) in [(1, 1.0), (4, 1.0), (8, 1e20), (16, 1e-25)] {
            let matrix = block_diagonal(256, blocks, scale as f32)?;
            let rebuilt = rebuild(&factorize(&matrix, 128)?, 128);
            assert!(cosine(&rebuilt, &matrix)? > 0.9999, "{blocks} blocks");
            // The cosine ignores scale, so one value is checked too.
            let corner = rebuilt.to_vec2::<f32>()?[255][255];
            assert!((f64::from(corner) / scale - 1.0).abs() < 1e-3, "{blocks} blocks");
        }
        Ok(())
    }

    #[test]
    #[ignore = "needs the Hugging Face hub"]
    fn the_cosine_is_that_of_the_exact_svd_on_real_matrices() {
        let definition = Definition {
            model: String::new(),
            kind: String::new(),
            params: Default::default(),
            swept: Vec::new(),
        };
        let request =
            PrepareRequest { definition, folders: Vec::new(), cache: None, count_only: false };
        let model = "HuggingFaceTB/SmolLM2-135M-Instruct";
        let shards = source::find_weights(model, None, &request, &mut |_| {}).unwrap();
        let tensors = checkpoint::open_shards(&shards).unwrap();
        for name in [
            "0.self_attn.q_proj",
            "7.self_attn.k_proj",
            "15.self_attn.o_proj",
            "15.mlp.up_proj",
            "29.mlp.down_proj",
        ] {
            let name = format!("model.layers.{name}.weight");
            let matrix = tensors.load(&name, &Device::Cpu).unwrap();
            assert_near_the_best(&matrix.to_dtype(DType::F32).unwrap(), &[32, 128]);
        }
    }
}
