//! The lanes of a prediction: the prediction worker, on a virtual copy of the target's card.

use std::sync::Arc;

use super::choice::Devices;
use crate::builder::{self, BuildObserver, Cache, Toolkit, card_of};
use crate::domain::machine::{Gpu, Machine};
use crate::domain::protocol::GpuSurvey;
use crate::domain::target::Target;
use crate::error::{CommandError, Result};
use crate::executor::{self, Fleet, HostBudget, Lane, Launcher};
use crate::sys;
use crate::virtual_gpu::settings;

/// Builds the worker if need be. Nothing is timed, so there is a lane for each core, as far
/// as the host's memory goes.
pub fn virtual_gpu(target: Option<&Target>, observer: BuildObserver) -> Result<Devices> {
    let cache = Cache::locate()?;
    let toolkit = Toolkit::prepare(&cache)?;
    let program = builder::worker::prepare(&cache, &toolkit, observer)?;
    let mut environment = toolkit.environment(&[card_of(target)]);
    // Allocations succeed past the card's memory, which tells how much an oversized case needs.
    let quirks = [settings::SPILL, settings::BOUNDED_SPILL].join(",");
    environment.push((settings::QUIRKS.into(), quirks.into()));
    let launcher = Launcher { program, environment, count_only: true };

    let gpu = find_virtual_card(&launcher, &cache)?;
    let machine = Arc::new(Machine { host: sys::host::describe(), gpu: Some(gpu) });
    let budget = Arc::new(HostBudget::new(sys::host::available_memory(), sys::host::cores()));
    let lanes = vec![Lane { launcher, machine, host_budget: Some(budget.clone()) }; budget.lanes()];
    Ok(Devices { fleet: Fleet { lanes, for_pinned: None }, warnings: Vec::new() })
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
