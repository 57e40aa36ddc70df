//! Which cards this build can use, or why there is none.

use crate::domain::machine::Gpu;
use crate::domain::protocol::GpuSurvey;
use crate::error::Result;
use crate::executor::{self, Launcher};

const BUILD_WITH_CUDA: &str = "cargo build --release --features cuda";

pub enum UsableGpus {
    /// At least one.
    Found(Vec<Gpu>),
    Missing(NoGpu),
}

/// Why no card can be used.
pub struct NoGpu {
    pub problem: String,
    pub hint: String,
    /// Whether the machine seems to have a card all the same.
    pub seems_to_have_one: bool,
}

/// If other programs do all the work, a card that only NVML sees is usable too.
pub fn usable_gpus(launcher: &Launcher, is_all_external: bool) -> Result<UsableGpus> {
    let driver_problem = |problem: &str, seems_to_have_one| NoGpu {
        problem: problem.into(),
        hint: "check the driver with nvidia-smi, and CUDA_VISIBLE_DEVICES".into(),
        seems_to_have_one,
    };
    let no_gpu = match executor::find_gpus(launcher)? {
        GpuSurvey::Found(gpus) if gpus.is_empty() => driver_problem("CUDA sees no card", false),
        GpuSurvey::Found(gpus) => return Ok(UsableGpus::Found(gpus)),
        GpuSurvey::Failed { reason } => {
            driver_problem(&format!("CUDA did not start: {reason}"), true)
        }
        GpuSurvey::NotBuilt { cards } if !is_all_external => built_without_cuda(cards.first()),
        GpuSurvey::NotBuilt { cards } if cards.is_empty() => {
            driver_problem("NVML sees no card", false)
        }
        GpuSurvey::NotBuilt { cards } => return Ok(UsableGpus::Found(cards)),
    };
    Ok(UsableGpus::Missing(no_gpu))
}

fn built_without_cuda(card: Option<&Gpu>) -> NoGpu {
    let mut problem = String::from("this runner was built without CUDA");
    if let Some(card) = card {
        problem += &format!(", so it cannot use this machine's {}", card.name);
    }
    let hint = format!("build it from source with `{BUILD_WITH_CUDA}`");
    NoGpu { problem, hint, seems_to_have_one: card.is_some() }
}

/// What to do about a card that has failed its check with this problem.
pub fn hint_for_failed_check(gpu: &Gpu, problem: &str) -> String {
    if problem.contains("UNSUPPORTED_PTX_VERSION") {
        return "the driver is older than the CUDA toolkit that built runner: update the driver, or \
                build with the version of CUDA that nvidia-smi shows"
            .into();
    }
    if ["out of memory", "OUT_OF_MEMORY", "ALLOC_FAILED"].iter().any(|sign| problem.contains(sign))
    {
        return "the card is full: end the programs that nvidia-smi lists, or use --device cpu"
            .into();
    }
    let capability = gpu.compute_capability.replace('.', "");
    format!(
        "its kernels may be another card's: run `cargo clean`, then \
         `CUDA_COMPUTE_CAP={capability} {BUILD_WITH_CUDA}`; or use --device cpu"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_wrong_results_call_for_a_rebuild() {
        let gpu = Gpu { compute_capability: "8.6".into(), ..Gpu::default() };
        for (problem, hint) in [
            ("DriverError(CUDA_ERROR_UNSUPPORTED_PTX_VERSION)", "update the driver"),
            ("the GPU ran out of memory while starting", "the card is full"),
            ("CublasError(CUBLAS_STATUS_ALLOC_FAILED)", "the card is full"),
            ("a dense product differs from the CPU's by 100%", "CUDA_COMPUTE_CAP=86"),
        ] {
            assert!(hint_for_failed_check(&gpu, problem).contains(hint), "{problem}");
        }
    }
}
