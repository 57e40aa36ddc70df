//! The lanes of a prediction: the prediction worker, on a virtual copy of the target's card.

use std::sync::Arc;

use super::choice::Devices;
use crate::builder::{self, BuildObserver, Cache, Toolkit, card_of};
use crate::domain::machine::{Gpu, Machine};
use crate::domain::protocol::GpuSurvey;
use crate::domain::target::Target;
use crate::domain::units::GIB;
use crate::error::{CommandError, Result};
use crate::executor::{self, Fleet, ForkServers, HostBudget, Lane, Launcher};
use crate::virtual_gpu::settings::{self, CardSettings};
use crate::{kinds, sys};

/// An interpreter with PyTorch takes up to this much of the host's memory.
const BYTES_PER_INTERPRETER: u64 = GIB;

/// What the kinds of a prediction need.
#[derive(Clone, Copy, Default)]
pub struct PredictionNeeds {
    /// A model runs on candle, in a worker that takes minutes to build.
    candle_worker: bool,
    fork_servers: bool,
    /// Only the prediction worker has the lines of its code.
    pub debug_info: bool,
}

impl PredictionNeeds {
    pub fn of<'a>(kind_names: impl Iterator<Item = &'a str>) -> Self {
        let mut needs = Self::default();
        for name in kind_names {
            let traits = kinds::traits(name);
            needs.candle_worker |= !traits.is_external && traits.unpredictable.is_none();
            needs.fork_servers |= traits.runs_python;
        }
        needs
    }
}

/// Builds the worker, unless this build has CUDA itself. Nothing is timed, so there is a lane for each core, as far
/// as the host's memory goes.
pub fn virtual_gpu(
    target: Option<&Target>,
    needs: PredictionNeeds,
    observer: BuildObserver,
) -> Result<Devices> {
    let cache = Cache::locate()?;
    let toolkit = Toolkit::prepare(&cache)?;
    let program = if !needs.candle_worker {
        sys::own_executable()
    } else if let Some(own_worker) = Launcher::program_with_cuda()
        && !needs.debug_info
    {
        own_worker
    } else {
        builder::worker::prepare(&cache, &toolkit, observer)?
    };
    let mut environment = toolkit.environment(&[card_of(target)]);
    // Allocations succeed past the card's memory, which tells how much an oversized case needs.
    let quirks = [settings::SPILL, settings::BOUNDED_SPILL, settings::WORKER].join(",");
    environment.push((settings::QUIRKS.into(), quirks.into()));
    let launcher = Launcher { program, environment, count_only: true };

    let gpu = if needs.candle_worker {
        find_virtual_card(&launcher, &cache)?
    } else {
        describe(card_of(target))
    };
    let machine = Arc::new(Machine { host: sys::host::describe(), gpu: Some(gpu) });
    let free_bytes = sys::host::available_memory();
    let mut max_lanes = sys::host::cores();
    let mut fork_servers = None;
    if needs.fork_servers {
        if let Some(free_bytes) = free_bytes {
            max_lanes = max_lanes.min((free_bytes / BYTES_PER_INTERPRETER) as usize).max(1);
        }
        // Without them, each case only takes longer.
        fork_servers = ForkServers::create().ok().map(Arc::new);
    }
    let budget = Arc::new(HostBudget::new(free_bytes, max_lanes));
    let lane = Lane { launcher, machine, host_budget: Some(budget.clone()), fork_servers };
    let lanes = vec![lane; budget.lanes()];
    Ok(Devices { fleet: Fleet { lanes, for_pinned: None }, warnings: Vec::new() })
}

/// What a worker would say of the card.
fn describe(card: CardSettings) -> Gpu {
    let (major, minor) = card.compute_capability;
    Gpu {
        name: card.name,
        uuid: settings::virtual_uuid(0),
        is_virtual: true,
        memory: card.memory,
        compute_capability: format!("{major}.{minor}"),
        has_pool: true,
        ..Gpu::default()
    }
}

fn find_virtual_card(launcher: &Launcher, cache: &Cache) -> Result<Gpu> {
    let problem = match executor::find_gpus(launcher)? {
        GpuSurvey::Found(mut gpus) if gpus.first().is_some_and(|gpu| gpu.is_virtual) => {
            return Ok(gpus.remove(0));
        }
        GpuSurvey::Failed { reason } => reason,
        _ => "it found no virtual card".into(),
    };
    Err(CommandError::with_hint(
        format!("the prediction worker does not work: {problem}"),
        format!("delete {} to build it anew", cache.path("").display()),
    ))
}
