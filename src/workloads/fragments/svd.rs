//! A randomized truncated SVD (Halko, Martinsson and Tropp, 2011), with shifted power iterations.

use candle_core::{Device, Result, Tensor, bail};
use faer::{Mat, MatRef, Scale};
use rand::Rng;
use rand_distr::StandardNormal;

use crate::workloads::random;

/// Weights have a flat spectrum, on which the textbook's 10 and 2 miss the best cosine by 0.026.
const OVERSAMPLING: usize = 64;
const POWER_ITERATIONS: usize = 7;

/// `[rank, rows]` and `[rank, columns]`, whose rows are the components from the largest down. Each
/// side has the root of the singular values. The rank is cut to the matrix's shorter side.
pub fn factors(matrix: &Tensor, rank: usize) -> Result<(Tensor, Tensor)> {
    let ((rows, columns), values) = (matrix.dims2()?, matrix.flatten_all()?.to_vec1::<f32>()?);
    if !values.iter().all(|value| value.is_finite()) {
        bail!("the matrix holds values that are not finite");
    }
    let matrix = MatRef::from_row_major_slice(&values, rows, columns);
    if rows <= columns {
        of_wide(matrix, rank)
    } else {
        of_wide(matrix.transpose(), rank).map(|(left, right)| (right, left))
    }
}

fn of_wide(a: MatRef<f32>, rank: usize) -> Result<(Tensor, Tensor)> {
    let (rank, width) = (rank.min(a.nrows()), rank.saturating_add(OVERSAMPLING).min(a.nrows()));
    let mut rng = random::generator(0, "svd");
    let mut basis = Mat::<f32>::from_fn(a.nrows(), width, |_, _| rng.sample(StandardNormal));
    let mut shift = 0f32;
    // A basis of the whole space needs no refining.
    for round in 0..if width == a.nrows() { 1 } else { POWER_ITERATIONS } {
        let qr = (a * (a.transpose() * &basis) - Scale(shift) * &basis).qr();
        basis = qr.compute_thin_Q();
        // Taking up to half of the basis's least eigenvalue off A A' keeps the order, and about doubles the gaps.
        if round > 0 {
            shift = shift.max(qr.thin_R()[(width - 1, width - 1)].abs().midpoint(shift));
        }
    }
    // With A' Q = W S Z', A is about (Q Z) S W'.
    let svd = (a.transpose() * &basis)
        .thin_svd()
        .map_err(|error| candle_core::Error::msg(format!("the SVD failed: {error:?}")))?;
    let scaled = |vectors: MatRef<f32>| {
        let values = (0..rank).flat_map(|index| {
            let root = svd.S()[index].sqrt();
            vectors.col(index).iter().map(move |value| value * root)
        });
        Tensor::from_vec(values.collect(), (rank, vectors.nrows()), &Device::Cpu)
    };
    Ok((scaled((&basis * svd.V()).as_ref())?, scaled(svd.U())?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::case::Definition;
    use crate::domain::protocol::Errand;
    use crate::workloads::fragments::codec::cosine;
    use crate::workloads::fragments::lrdf::synthetic;
    use crate::workloads::pretrained::{checkpoint, source};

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
    #[ignore = "needs the Hugging Face hub"]
    fn the_cosine_is_that_of_the_exact_svd_on_real_matrices() {
        let definition = Definition {
            model: String::new(),
            kind: String::new(),
            params: Default::default(),
            swept: Vec::new(),
        };
        let errand = Errand { definition, folders: Vec::new(), cache: None, predicts: false };
        let shards =
            source::find_weights("HuggingFaceTB/SmolLM2-135M-Instruct", None, &errand, &mut |_| {})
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
