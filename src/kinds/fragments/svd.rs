//! A randomized truncated SVD (Halko, Martinsson and Tropp, 2011), with shifted power iterations.

use candle_core::{Device, Result, Tensor, bail};
use faer::{Mat, MatRef, Scale, Side};
use rand::Rng;
use rand_distr::StandardNormal;

use crate::model::random;

/// Weights have a flat spectrum, on which the textbook's 10 and 2 miss the best cosine by 0.026.
const OVERSAMPLING: usize = 64;
const POWER_ITERATIONS: usize = 7;

/// `[rank, rows]` and `[rank, columns]`, whose rows are the components from the largest down. Each
/// side has the root of the singular values. The rank is cut to the matrix's shorter side.
pub fn factors(matrix: &Tensor, rank: usize) -> Result<(Tensor, Tensor)> {
    let ((rows, columns), mut values) = (matrix.dims2()?, matrix.flatten_all()?.to_vec1::<f32>()?);
    // The bits of a magnitude are in its order, with those that are not finite last.
    let largest =
        f32::from_bits(values.iter().map(|value| value.abs().to_bits()).max().unwrap_or(0));
    if !largest.is_finite() {
        bail!("the matrix holds values that are not finite");
    }
    // Its square must neither overflow nor vanish.
    let scale = if largest.is_normal() { largest } else { 1.0 };
    values.iter_mut().for_each(|value| *value /= scale);
    let matrix = MatRef::from_row_major_slice(&values, rows, columns);
    if rows <= columns {
        of_wide(matrix, rank, scale)
    } else {
        of_wide(matrix.transpose(), rank, scale).map(|(left, right)| (right, left))
    }
}

fn convert<A: Copy, B>(matrix: &Mat<A>, mut each: impl FnMut(A) -> B) -> Mat<B> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |row, column| each(matrix[(row, column)]))
}

/// Orthonormal columns that span these, and the length that the last adds to the others.
fn orthonormal(columns: &Mat<f32>, rng: &mut impl Rng) -> (Mat<f32>, f32) {
    let (q, last) = by_cholesky(columns).unwrap_or_else(|| by_reflections(columns, rng));
    (convert(&q, |value| value as f32), last as f32)
}

/// The quick way. It squares the condition number, so it declines columns that are nearly dependent.
fn by_cholesky(columns: &Mat<f32>) -> Option<(Mat<f64>, f64)> {
    let mut q = convert(columns, f64::from);
    let cholesky = (q.transpose() * &q).llt(Side::Lower).ok()?;
    let lengths = cholesky.L().diagonal().column_vector();
    (lengths.min()? > 1e-5 * lengths.max()?).then(|| {
        cholesky.L().solve_lower_triangular_in_place(q.as_mut().transpose_mut());
        (q, lengths[lengths.nrows() - 1])
    })
}

fn by_reflections(columns: &Mat<f32>, rng: &mut impl Rng) -> (Mat<f64>, f64) {
    // faer's QR goes wrong on dependent columns. In f64, noise below f32's precision keeps them apart.
    let noise = 1e-8 * f64::from(columns.norm_max()).max(1e-20);
    let qr = convert(columns, |value| f64::from(value) + noise * (rng.random::<f64>() - 0.5)).qr();
    let last = columns.ncols() - 1;
    (qr.compute_thin_Q(), qr.thin_R()[(last, last)].abs())
}

fn of_wide(a: MatRef<f32>, rank: usize, scale: f32) -> Result<(Tensor, Tensor)> {
    let (rank, width) = (rank.min(a.nrows()), rank.saturating_add(OVERSAMPLING).min(a.nrows()));
    let (mut rng, mut shift) = (random::generator(0, "svd"), 0f32);
    let mut basis = Mat::<f32>::from_fn(a.nrows(), width, |_, _| rng.sample(StandardNormal));
    // A basis of the whole space needs no refining.
    for round in 0..if width == a.nrows() { 1 } else { POWER_ITERATIONS } {
        let least;
        (basis, least) =
            orthonormal(&(a * (a.transpose() * &basis) - Scale(shift) * &basis), &mut rng);
        // Taking up to half of the basis's least eigenvalue off A A' keeps the order, and about doubles the gaps.
        if round > 0 {
            shift = shift.max(least.midpoint(shift));
        }
    }
    // With B = A' Q and B' B = Z S² Z', A is about (Q Z) (B Z)'. The eigenvalues come smallest first.
    let projected = a.transpose() * &basis;
    let wide = convert(&projected, f64::from);
    let eigen = (wide.transpose() * &wide).self_adjoint_eigen(Side::Lower);
    let eigen =
        eigen.map_err(|error| candle_core::Error::msg(format!("the SVD failed: {error:?}")))?;
    let turn = convert(&eigen.U().to_owned(), |value| value as f32);
    let side = |vectors: Mat<f32>, power: f64| {
        let values = (width - rank..width).rev().flat_map(|index| {
            let factor = eigen.S()[index].max(1e-12).powf(power) as f32 * scale.sqrt();
            vectors.col(index).iter().map(move |value| value * factor)
        });
        Tensor::from_vec(values.collect(), (rank, vectors.nrows()), &Device::Cpu)
    };
    Ok((side(&basis * &turn, 0.25)?, side(&projected * &turn, -0.25)?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::case::Definition;
    use crate::domain::protocol::PrepareRequest;
    use crate::kinds::fragments::codec::cosine;
    use crate::kinds::fragments::lrdf::synthetic;
    use crate::kinds::pretrained::{checkpoint, source};

    /// No matrix of a rank has a higher cosine than the root of its singular values' share of the energy.
    #[track_caller]
    fn assert_near_the_best(matrix: &Tensor, ranks: &[usize]) {
        let values = matrix.to_vec2::<f32>().unwrap();
        let exact = Mat::from_fn(values.len(), values[0].len(), |row, column| values[row][column])
            .singular_values()
            .unwrap();
        let energy =
            |values: &[f32]| values.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>();
        let (left, right) = factors(matrix, *ranks.last().unwrap()).unwrap();
        for &rank in ranks.iter().filter(|&&rank| rank <= exact.len()) {
            let rebuilt = left
                .narrow(0, 0, rank)
                .unwrap()
                .t()
                .unwrap()
                .matmul(&right.narrow(0, 0, rank).unwrap())
                .unwrap();
            let (found, best) = (
                cosine(&rebuilt, matrix).unwrap(),
                (energy(&exact[..rank]) / energy(&exact)).sqrt(),
            );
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
            assert_near_the_best(&synthetic(rows, columns, structure, 0).unwrap(), &[4, 32, 128]);
        }
    }

    #[test]
    fn a_falling_spectrum_is_found_however_steep() {
        let noise = |rows, columns, seed| synthetic(rows, columns, 0.0, seed).unwrap();
        for fall in [0.99f32, 0.98, 0.975, 0.97, 0.95, 0.8] {
            let weights = Tensor::from_iter((0..300).map(|index| fall.powi(index)), &Device::Cpu);
            let left = noise(400, 300, 1).broadcast_mul(&weights.unwrap()).unwrap();
            assert_near_the_best(&left.matmul(&noise(300, 500, 2)).unwrap(), &[4, 32, 128]);
        }
    }

    #[test]
    fn a_matrix_of_low_rank_or_extreme_scale_is_rebuilt_whole() {
        for (blocks, scale) in [(1, 1.0), (4, 1.0), (8, 1e20), (16, 1e-25)] {
            let block = |index: usize| index / (256 / blocks);
            let values = (0..256 * 256)
                .map(|at| if block(at / 256) == block(at % 256) { scale as f32 } else { 0.0 });
            let matrix = Tensor::from_vec(values.collect(), (256, 256), &Device::Cpu).unwrap();
            let (left, right) = factors(&matrix, 128).unwrap();
            let rebuilt = left.t().unwrap().matmul(&right).unwrap();
            let corner = rebuilt.to_vec2::<f32>().unwrap()[255][255];
            assert!(
                cosine(&rebuilt, &matrix).unwrap() > 0.9999
                    && (f64::from(corner) / scale - 1.0).abs() < 1e-3,
                "{blocks}"
            );
        }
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
        let shards = source::find_weights(
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            None,
            &request,
            &mut |_| {},
        )
        .unwrap();
        let files = checkpoint::open_shards(&shards).unwrap();
        for name in [
            "0.self_attn.q_proj",
            "7.self_attn.k_proj",
            "15.self_attn.o_proj",
            "15.mlp.up_proj",
            "29.mlp.down_proj",
        ] {
            let matrix = files.load(&format!("model.layers.{name}.weight"), &Device::Cpu).unwrap();
            assert_near_the_best(&matrix.to_dtype(candle_core::DType::F32).unwrap(), &[32, 128]);
        }
    }
}
