//! One matrix's fragments, and rebuilding the matrix from them.

use std::ops::Range;

use candle_core::{CpuStorage, DType, Device, InplaceOp1, Layout, Result, Tensor, bail};
use rayon::prelude::*;

use super::svd::Factors;
use crate::model::size::Size;

/// A matrix's factors on a device. A fragment is the same few consecutive rows of both factors.
pub struct Fragments {
    /// `[rank, rows]`
    left: Tensor,
    /// `[rank, columns]`
    right: Tensor,
    count: usize,
}

impl Fragments {
    /// Moves the factors to the device, and splits their components into `count` fragments.
    pub fn new(factors: Factors, count: Size, dtype: DType, device: &Device) -> Result<Self> {
        let to_device = |factor: Tensor| factor.to_dtype(dtype)?.to_device(device);
        Ok(Self {
            left: to_device(factors.left)?,
            right: to_device(factors.right)?,
            count: count.get(),
        })
    }

    /// How many components the first `loaded` fragments hold.
    fn component_count(&self, loaded: usize) -> usize {
        let rank = self.left.dims()[0];
        (loaded * rank).div_ceil(self.count)
    }

    /// The components that these fragments hold.
    fn components_of(&self, fragments: Range<usize>) -> Range<usize> {
        self.component_count(fragments.start)..self.component_count(fragments.end)
    }

    /// The size of the first `loaded` fragments.
    pub fn bytes(&self, loaded: usize) -> usize {
        let values_per_component = self.left.dims()[1] + self.right.dims()[1];
        self.component_count(loaded) * values_per_component * self.left.dtype().size_in_bytes()
    }

    /// A copy of only the first `loaded` fragments. `loaded` must be at least 1.
    pub fn copy_first(&self, loaded: usize) -> Result<Self> {
        let components = self.components_of(0..loaded);
        let left = rows(&self.left, &components)?.force_contiguous()?;
        let right = rows(&self.right, &components)?.force_contiguous()?;
        Ok(Self { left, right, count: loaded })
    }

    /// What these fragments contribute to the matrix, `[rows, columns]`.
    pub fn decode(&self, fragments: Range<usize>) -> Result<Tensor> {
        let components = self.components_of(fragments);
        if components.is_empty() {
            let shape = (self.left.dim(1)?, self.right.dim(1)?);
            return Tensor::zeros(shape, self.left.dtype(), self.left.device());
        }
        rows(&self.left, &components)?.t()?.matmul(&rows(&self.right, &components)?)
    }

    /// The incremental decoder: adds newly arrived fragments to `matrix`, in place.
    pub fn add_to(&self, matrix: &Tensor, arrived: Range<usize>) -> Result<()> {
        let is_f32_on_cpu = matrix.device().is_cpu() && matrix.dtype() == DType::F32;
        if !is_f32_on_cpu {
            let sum = (matrix + self.decode(arrived)?)?;
            return matrix.slice_set(&sum, 0, 0);
        }
        let components = self.components_of(arrived);
        let left = rows(&self.left, &components)?.to_vec2()?;
        let right = rows(&self.right, &components)?.to_vec2()?;
        matrix.inplace_op1(&LowRankUpdate { left, right })
    }
}

/// A view of a factor's rows for these components.
fn rows(factor: &Tensor, components: &Range<usize>) -> Result<Tensor> {
    factor.narrow(0, components.start, components.len())
}

/// Adds a few components to a matrix in one pass. Tensor operations would need two copies of it.
struct LowRankUpdate {
    /// For each component, a value for each row of the matrix.
    left: Vec<Vec<f32>>,
    /// For each component, a value for each column.
    right: Vec<Vec<f32>>,
}

impl LowRankUpdate {
    fn add_to_row(&self, row_index: usize, row: &mut [f32]) {
        for (left, right) in self.left.iter().zip(&self.right) {
            let left_value = left[row_index];
            for (value, right_value) in row.iter_mut().zip(right) {
                *value += left_value * right_value;
            }
        }
    }
}

impl InplaceOp1 for LowRankUpdate {
    fn name(&self) -> &'static str {
        "low-rank-update"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        if let CpuStorage::F32(values) = storage
            && let Some((start, end)) = layout.contiguous_offsets()
        {
            let columns = layout.dims()[1];
            let rows = values[start..end].par_chunks_mut(columns);
            rows.enumerate().for_each(|(index, row)| self.add_to_row(index, row));
            return Ok(());
        }
        bail!("only a contiguous f32 matrix can be updated in place")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::fragments::cosine::cosine;
    use crate::kinds::fragments::matrix::seeded_matrix;
    use crate::kinds::fragments::svd::factorize;
    use crate::model::size::size;
    use crate::model::testing::assert_close;

    #[test]
    fn each_fragment_helps_and_adding_them_one_by_one_rebuilds_the_matrix() -> Result<()> {
        let matrix = seeded_matrix(20, 30, 0.0, 1)?;
        let fragments = Fragments::new(factorize(&matrix, 64)?, size(7), DType::F32, &Device::Cpu)?;
        let rebuilt = fragments.decode(0..0)?;
        let mut previous_cosine = 0.0;
        for loaded in 1..=7 {
            fragments.add_to(&rebuilt, loaded - 1..loaded)?;
            let decoded_at_once = fragments.copy_first(loaded)?.decode(0..loaded)?;
            assert_close("at once", &rebuilt, &decoded_at_once, 1e-5);

            let current_cosine = cosine(&rebuilt, &matrix)?;
            assert!(current_cosine > previous_cosine);
            previous_cosine = current_cosine;
        }
        assert_close("whole", &rebuilt, &matrix, 1e-4);
        assert_eq!(fragments.bytes(7), 20 * (20 + 30) * 4);
        Ok(())
    }
}
