//! How far an output at a lower precision is from the same output in f32.

use candle_core::{DType, Device, Result, Tensor, bail};

use crate::domain::metric::Metric;
use crate::domain::source::{Method, Source};
use crate::recorder::Recorder;

/// Reports `output_error` and `output_cosine`. `exact` is what the same weights and inputs give
/// in f32.
pub fn report_error(actual: &Tensor, exact: &Tensor, out: &mut Recorder) -> Result<()> {
    let actual = to_f64_vector(actual)?;
    let exact = to_f64_vector(exact)?;
    let difference = (&actual - &exact)?;
    let relative_error = (dot(&difference, &difference)? / dot(&exact, &exact)?).sqrt();
    if !relative_error.is_finite() {
        bail!("its output is not finite, or is all zeros in f32");
    }
    let cosine = dot(&actual, &exact)? / (dot(&actual, &actual)? * dot(&exact, &exact)?).sqrt();

    let source = Source::new(
        Method::Computed,
        "against f32 on the CPU, on the same weights and the batch's first items",
    );
    out.metric(Metric::OutputError, relative_error, source.clone());
    out.metric(Metric::OutputCosine, cosine, source);
    Ok(())
}

/// All of a tensor's values, on the host.
fn to_f64_vector(tensor: &Tensor) -> Result<Tensor> {
    tensor.to_device(&Device::Cpu)?.to_dtype(DType::F64)?.flatten_all()
}

fn dot(left: &Tensor, right: &Tensor) -> Result<f64> {
    (left * right)?.sum_all()?.to_scalar()
}
