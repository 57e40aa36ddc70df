//! One matrix's fragments, and rebuilding it from them.

use std::ops::Range;

use candle_core::{CpuStorage, DType, Device, InplaceOp1, Layout, Result, Tensor};
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::domain::param_error::ParamError;
use crate::model::size::{Size, size};

/// The params that both kinds take.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Dealing {
    /// How many components are kept in all.
    pub rank: Size,
    /// How many fragments they are dealt into.
    pub fragments: Size,
    /// How many fragments have arrived. Without it, all for `lrdf` and a quarter for `progressive`.
    pub loaded: Option<usize>,
}

impl Default for Dealing {
    fn default() -> Self {
        Self { rank: size(128), fragments: size(32), loaded: None }
    }
}

impl Dealing {
    pub fn check(&self) -> std::result::Result<(), ParamError> {
        if self.fragments > self.rank {
            Err(ParamError::new(
                "fragments",
                format!("each needs a component, so use at most the rank, {}", self.rank),
            ))
        } else if self.loaded > Some(self.fragments.get()) {
            Err(ParamError::new("loaded", format!("there are only {} fragments", self.fragments)))
        } else {
            Ok(())
        }
    }
}

pub struct Fragments {
    /// `[rank, rows]` and `[rank, columns]`. A fragment is some neighbouring rows of both.
    left: Tensor,
    right: Tensor,
    count: usize,
}

impl Fragments {
    pub fn new(
        (left, right): (Tensor, Tensor),
        count: Size,
        dtype: DType,
        device: &Device,
    ) -> Result<Self> {
        let place = |factor: Tensor| factor.to_dtype(dtype)?.to_device(device);
        Ok(Self { left: place(left)?, right: place(right)?, count: count.get() })
    }

    /// How many components the first `loaded` fragments hold.
    fn components(&self, loaded: usize) -> usize {
        (loaded * self.left.dims()[0]).div_ceil(self.count)
    }

    pub fn bytes(&self, loaded: usize) -> usize {
        self.components(loaded)
            * (self.left.dims()[1] + self.right.dims()[1])
            * self.left.dtype().size_in_bytes()
    }

    /// Drops the fragments that follow the first `loaded`, which are at least one.
    pub fn first(&self, loaded: usize) -> Result<Self> {
        let kept =
            |factor: &Tensor| factor.narrow(0, 0, self.components(loaded))?.force_contiguous();
        Ok(Self { left: kept(&self.left)?, right: kept(&self.right)?, count: loaded })
    }

    /// What these fragments add to the matrix.
    pub fn decode(&self, arrived: Range<usize>) -> Result<Tensor> {
        let (from, to) = (self.components(arrived.start), self.components(arrived.end));
        if from == to {
            return Tensor::zeros(
                (self.left.dim(1)?, self.right.dim(1)?),
                self.left.dtype(),
                self.left.device(),
            );
        }
        self.left.narrow(0, from, to - from)?.t()?.matmul(&self.right.narrow(0, from, to - from)?)
    }

    /// The incremental decoder: adds newly arrived fragments to the matrix so far, in place.
    pub fn add_to(&self, matrix: &Tensor, arrived: Range<usize>) -> Result<()> {
        if !matrix.device().is_cpu() || matrix.dtype() != DType::F32 {
            return matrix.slice_set(&(matrix + self.decode(arrived)?)?, 0, 0);
        }
        let (from, to) = (self.components(arrived.start), self.components(arrived.end));
        let rows = |factor: &Tensor| factor.narrow(0, from, to - from)?.to_vec2();
        matrix.inplace_op1(&Update { left: rows(&self.left)?, right: rows(&self.right)? })
    }
}

/// Adds a few components to a matrix in one pass. Through tensors that would take two copies of it.
struct Update {
    left: Vec<Vec<f32>>,
    right: Vec<Vec<f32>>,
}

impl InplaceOp1 for Update {
    fn name(&self) -> &'static str {
        "low-rank-update"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        let (CpuStorage::F32(values), Some((start, end))) = (storage, layout.contiguous_offsets())
        else {
            candle_core::bail!("only a contiguous f32 matrix can be updated in place");
        };
        values[start..end].par_chunks_mut(layout.dims()[1]).enumerate().for_each(|(index, row)| {
            for (left, right) in self.left.iter().zip(&self.right) {
                let factor = left[index];
                row.iter_mut().zip(right).for_each(|(value, other)| *value += factor * other);
            }
        });
        Ok(())
    }
}

/// Of two matrices as flat vectors, summed in f64 a row at a time.
pub fn cosine(a: &Tensor, b: &Tensor) -> Result<f64> {
    let (a, b, mut sums) = (a.to_device(&Device::Cpu)?, b.to_device(&Device::Cpu)?, [0.0; 3]);
    for index in 0..a.dim(0)? {
        let row = |matrix: &Tensor| matrix.get(index)?.to_dtype(DType::F64)?.to_vec1::<f64>();
        for (x, y) in row(&a)?.into_iter().zip(row(&b)?) {
            sums = [sums[0] + x * y, sums[1] + x * x, sums[2] + y * y];
        }
    }
    Ok(sums[0] / (sums[1] * sums[2]).sqrt())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::fragments::{lrdf::synthetic, svd};
    use crate::kinds::networks::tests::assert_close;

    #[test]
    fn each_fragment_helps_and_adding_them_one_by_one_rebuilds_the_matrix() {
        let matrix = synthetic(20, 30, 0.0, 1).unwrap();
        let fragments =
            Fragments::new(svd::factors(&matrix, 64).unwrap(), size(7), DType::F32, &Device::Cpu)
                .unwrap();
        let (so_far, mut last) = (fragments.decode(0..0).unwrap(), 0.0);
        for index in 0..7 {
            fragments.add_to(&so_far, index..index + 1).unwrap();
            assert_close(
                "at once",
                &so_far,
                &fragments.first(index + 1).unwrap().decode(0..index + 1).unwrap(),
                1e-5,
            );
            let now = cosine(&so_far, &matrix).unwrap();
            assert!(now > std::mem::replace(&mut last, now));
        }
        assert_close("whole", &so_far, &matrix, 1e-4);
        assert_eq!(fragments.bytes(7), 20 * (20 + 30) * 4);
    }
}
