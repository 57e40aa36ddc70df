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
    let hint = format!("rebuild it with `{BUILD_WITH_CUDA}`");
    NoGpu { problem, hint, seems_to_have_one: card.is_some() }
}

/// What to do about a card that computes wrong results.
pub fn rebuild_hint(gpu: &Gpu) -> String {
    let capability = gpu.compute_capability.replace('.', "");
    format!(
        "its kernels may be another card's: run `cargo clean`, then \
         `CUDA_COMPUTE_CAP={capability} {BUILD_WITH_CUDA}`; or use --device cpu"
    )
}
