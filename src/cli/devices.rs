//! From `--device` to the lanes that cases run on.

use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Failure;
use crate::domain::case::DeviceKind;
use crate::domain::machine::{Gpu, Machine};
use crate::domain::protocol::GpuSurvey;
use crate::executor::{self, Fleet, Lane, Launcher};
use crate::sys;

const REBUILD: &str = "cargo build --release --features cuda";

#[derive(Clone, Debug, PartialEq)]
pub enum Choice {
    Auto,
    Cpu,
    Cuda(Vec<usize>),
}

impl FromStr for Choice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let ordinal = |part: &str| part.trim().strip_prefix("cuda:")?.parse().ok();
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(vec![0])),
            list => match list.split(',').map(ordinal).collect::<Option<Vec<usize>>>() {
                Some(cards)
                    if (1..cards.len()).any(|index| cards[..index].contains(&cards[index])) =>
                {
                    Err("a card is named twice")
                }
                Some(cards) => Ok(Self::Cuda(cards)),
                None => Err("use auto, cpu, cuda, cuda:N or a list such as cuda:0,cuda:1"),
            },
        }
    }
}

pub struct Devices {
    pub fleet: Fleet,
    /// What the report should say about them.
    pub warnings: Vec<String>,
}

/// Why no card can be used.
pub struct NoGpu {
    pub problem: String,
    pub hint: String,
    /// Whether the machine seems to have a card all the same.
    pub is_surprising: bool,
}

pub fn usable_gpus(
    launcher: &Launcher,
    is_all_external: bool,
) -> Result<Result<Vec<Gpu>, NoGpu>, Failure> {
    let no_gpu =
        |problem: String, hint: String, is_surprising| Err(NoGpu { problem, hint, is_surprising });
    let check_driver = "check the driver with nvidia-smi, and CUDA_VISIBLE_DEVICES".to_owned();
    Ok(match executor::find_gpus(launcher)? {
        GpuSurvey::Found(gpus) if gpus.is_empty() => {
            no_gpu("CUDA sees no card".into(), check_driver, false)
        }
        GpuSurvey::Found(gpus) => Ok(gpus),
        GpuSurvey::Failed { reason } => {
            no_gpu(format!("CUDA did not start: {reason}"), check_driver, true)
        }
        GpuSurvey::NotBuilt { cards } if is_all_external && !cards.is_empty() => Ok(cards),
        GpuSurvey::NotBuilt { .. } if is_all_external => {
            no_gpu("NVML sees no card".into(), check_driver, false)
        }
        GpuSurvey::NotBuilt { cards } => {
            let card = cards
                .first()
                .map(|card| format!(", so it cannot use this machine's {}", card.name));
            let problem = format!("this runner was built without CUDA{}", card.unwrap_or_default());
            no_gpu(problem, format!("rebuild it with `{REBUILD}`"), !cards.is_empty())
        }
    })
}

/// What a spec asks of the devices, whatever the choice.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Needs {
    /// A model is pinned to a GPU.
    pub pins_a_gpu: bool,
    /// Other programs do all the work, so a card needs no CUDA in this build.
    pub is_all_external: bool,
}

pub fn choose(choice: &Choice, needs: Needs) -> Result<Devices, Failure> {
    let wants_gpu = needs.pins_a_gpu;
    let (launcher, host) = (Launcher::own(), sys::host::describe());
    let lane = |gpu: Option<&Gpu>| {
        let machine = Machine { host: host.clone(), gpu: gpu.cloned() };
        Lane { launcher: launcher.clone(), machine: Arc::new(machine) }
    };
    let mut warnings = Vec::new();
    let gpus = match (*choice != Choice::Cpu || wants_gpu)
        .then(|| usable_gpus(&launcher, needs.is_all_external))
        .transpose()?
    {
        Some(Err(no_gpu)) if matches!(choice, Choice::Cuda(_)) => {
            return Err(Failure::with_hint(no_gpu.problem, no_gpu.hint));
        }
        Some(Err(NoGpu { problem, hint, is_surprising })) => {
            warnings.extend(is_surprising.then(|| format!("No GPU is used: {problem}; {hint}.")));
            Vec::new()
        }
        Some(Ok(gpus)) => gpus,
        None => Vec::new(),
    };
    let card = |&ordinal: &usize| {
        gpus.get(ordinal).map(|gpu| lane(Some(gpu))).ok_or_else(|| {
            let names: Vec<_> =
                gpus.iter().map(|gpu| format!("cuda:{} ({})", gpu.ordinal, gpu.name)).collect();
            Failure::with_hint(
                format!("there is no cuda:{ordinal}"),
                format!("CUDA sees {}", names.join(", ")),
            )
        })
    };
    let (cpu, first_gpu) = (lane(None), gpus.first().map(|gpu| lane(Some(gpu))));
    let fleet = match (choice, first_gpu) {
        (Choice::Cuda(ordinals), _) => Fleet {
            lanes: ordinals.iter().map(card).collect::<Result<_, _>>()?,
            for_pinned: Some(cpu),
        },
        (Choice::Auto, Some(gpu)) => Fleet { lanes: vec![gpu], for_pinned: Some(cpu) },
        (_, first_gpu) => Fleet { lanes: vec![cpu], for_pinned: first_gpu },
    };
    for lane in fleet.lanes.iter().chain(fleet.for_pinned.iter().filter(|_| wants_gpu)) {
        if let Some(gpu) =
            lane.machine.gpu.as_ref().filter(|gpu| !gpu.is_virtual && !needs.is_all_external)
            && let Err(problem) = executor::check_gpu(&launcher, gpu)?
        {
            return Err(Failure::with_hint(
                format!("cuda:{} ({}) cannot be trusted: {problem}", gpu.ordinal, gpu.name),
                rebuild_for(gpu),
            ));
        }
        for caution in lane.machine.cautions() {
            warnings.extend(Some(caution).filter(|caution| !warnings.contains(caution)));
        }
    }
    Ok(Devices { fleet, warnings })
}

/// What to do about a card that fails its check.
pub fn rebuild_for(gpu: &Gpu) -> String {
    let capability = gpu.compute_capability.replace('.', "");
    format!(
        "its kernels may be another card's: run `cargo clean`, then `CUDA_COMPUTE_CAP={capability} {REBUILD}`; or use --device cpu"
    )
}

impl Devices {
    /// Stand for a cluster's nodes while a run is planned and got ready. No case runs on them.
    pub fn of_a_cluster(device: DeviceKind) -> Self {
        let lane = |gpu| Lane {
            launcher: Launcher::own(),
            machine: Arc::new(Machine { host: sys::host::describe(), gpu }),
        };
        let (cpu, gpu) = (lane(None), lane(Some(Gpu::default())));
        let (own, other) = if device == DeviceKind::Cpu { (cpu, gpu) } else { (gpu, cpu) };
        Self { fleet: Fleet { lanes: vec![own], for_pinned: Some(other) }, warnings: Vec::new() }
    }

    /// The first thing that a run says.
    pub fn announcement(&self, choice: &Choice) -> String {
        let titles: Vec<_> = self.fleet.lanes.iter().map(|lane| lane.machine.title()).collect();
        let verb = match self.fleet.device() {
            DeviceKind::Cpu if *choice == Choice::Auto => "No usable GPU: measuring",
            DeviceKind::Virtual => "The driver is virtual: predicting",
            _ => "Measuring",
        };
        format!("{verb} on the {}", titles.join(" and the "))
    }
}
