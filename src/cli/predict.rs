//! `runner predict`.

use std::sync::Arc;

use super::devices::Devices;
use super::session::{Session, SessionArguments};
use super::{Failure, output};
use crate::analysis::tally::Conclusion;
use crate::builder::{self, Cache, Toolkit, card_of};
use crate::domain::case::DeviceKind;
use crate::domain::machine::Machine;
use crate::domain::preset::Preset;
use crate::domain::protocol::GpuSurvey;
use crate::domain::target::Target;
use crate::executor::{self, Fleet, Lane, Launcher};
use crate::virtual_gpu::settings;
use crate::{spec, sys};

#[derive(clap::Args)]
pub struct Arguments {
    /// A preset that replaces the card of the spec's target
    #[arg(long, value_name = "PRESET", value_parser = preset)]
    gpu: Option<&'static Preset>,
    #[command(flatten)]
    session: SessionArguments,
}

pub fn preset(name: &str) -> Result<&'static Preset, String> {
    spec::preset(name).map_err(|error| error.hint)
}

pub fn main(arguments: &Arguments) -> Result<Conclusion, Failure> {
    sys::catch_interrupts();
    let (session, quiet) =
        (Session::open(&arguments.session, arguments.gpu)?, arguments.session.quiet);
    // A mistake in a filter should not wait for the build.
    let plan = session.file.plan(DeviceKind::Virtual, &arguments.session.spec.only)?;
    let devices = virtual_devices(plan.experiment.target.as_ref(), quiet)?;
    if !quiet {
        output::say(&format!("Predicting on the {}", devices.fleet.lanes[0].machine.title()));
    }
    session.carry_out(&devices, false)
}

/// A lane for each core, since nothing is timed.
fn virtual_devices(target: Option<&Target>, quiet: bool) -> Result<Devices, Failure> {
    let cache = Cache::locate()?;
    let toolkit = Toolkit::prepare(&cache)?;
    let program = builder::worker::prepare(
        &cache,
        &toolkit,
        crate::builder::BuildObserver {
            on_event: &mut |event| {
                if !quiet {
                    output::say(&super::progress::describe_build(event))
                }
            },
            shows_cargo_output: !quiet,
        },
    )?;
    let mut environment = toolkit.environment(&[card_of(target)]);
    // Counting on past the card's end costs nothing, and tells how much a case that does not fit needs.
    environment.push((settings::QUIRKS.into(), settings::SPILL.into()));
    let launcher = Launcher { program, environment, count_only: true };
    let gpu = match executor::find_gpus(&launcher)? {
        GpuSurvey::Found(gpus) if gpus.first().is_some_and(|gpu| gpu.is_virtual) => {
            gpus.into_iter().next()
        }
        survey => {
            let why = if let GpuSurvey::Failed { reason } = survey {
                reason
            } else {
                "it found no virtual card".into()
            };
            let hint = format!("delete {} to build it anew", cache.path("").display());
            return Err(Failure::with_hint(
                format!("the prediction worker does not work: {why}"),
                hint,
            ));
        }
    };
    let lane = Lane { launcher, machine: Arc::new(Machine { host: sys::host::describe(), gpu }) };
    Ok(Devices {
        fleet: Fleet { lanes: vec![lane; sys::host::cores()], for_pinned: None },
        warnings: Vec::new(),
    })
}
