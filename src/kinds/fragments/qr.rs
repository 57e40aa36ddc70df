//! The QR decomposition by which the SVD keeps its basis orthonormal.

use faer::{Mat, Side};
use rand::Rng;

/// Columns are nearly dependent if the smallest entry of R's diagonal is below this share of the
/// largest.
const MIN_DIAGONAL_RATIO: f64 = 1e-5;
/// The noise that keeps dependent columns apart, relative to their largest value. f32 cannot hold
/// so small a difference, but f64 can.
const RELATIVE_NOISE: f64 = 1e-8;
/// Columns of zeros get noise as if this were their largest value.
const MIN_NOISE_SCALE: f64 = 1e-20;

/// What power iteration needs of a QR decomposition.
pub struct Qr {
    /// Orthonormal columns that span the given ones.
    pub q: Mat<f64>,
    /// The last entry of R's diagonal: the distance of the last column from the others' span.
    pub last_diagonal: f64,
}

pub fn orthonormalize(columns: &Mat<f32>, rng: &mut impl Rng) -> Qr {
    cholesky_qr(columns).unwrap_or_else(|| householder_qr(columns, rng))
}

/// The fast way. It squares the condition number, so it gives up on nearly dependent columns.
fn cholesky_qr(columns: &Mat<f32>) -> Option<Qr> {
    let mut q = map_values(columns, f64::from);
    let cholesky = (q.transpose() * &q).llt(Side::Lower).ok()?;
    let diagonal = cholesky.L().diagonal().column_vector();
    let are_independent = diagonal.min()? > MIN_DIAGONAL_RATIO * diagonal.max()?;
    if !are_independent {
        return None;
    }
    cholesky.L().solve_lower_triangular_in_place(q.as_mut().transpose_mut());
    Some(Qr { q, last_diagonal: diagonal[diagonal.nrows() - 1] })
}

/// The slow way, which works on any columns.
fn householder_qr(columns: &Mat<f32>, rng: &mut impl Rng) -> Qr {
    // faer's QR goes wrong on dependent columns, so a little noise makes them independent.
    let noise = RELATIVE_NOISE * f64::from(columns.norm_max()).max(MIN_NOISE_SCALE);
    let noisy = map_values(columns, |value| f64::from(value) + noise * (rng.random::<f64>() - 0.5));
    let qr = noisy.qr();
    let last = columns.ncols() - 1;
    Qr { q: qr.compute_thin_Q(), last_diagonal: qr.thin_R()[(last, last)].abs() }
}

/// A new matrix, with `map` applied to each value.
pub fn map_values<A: Copy, B>(matrix: &Mat<A>, mut map: impl FnMut(A) -> B) -> Mat<B> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |row, column| map(matrix[(row, column)]))
}
