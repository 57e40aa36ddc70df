//! Several models in one process, each stepped in turn. Past `max_resident` they are swapped.

use std::rc::Rc;
use std::time::Instant;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::Registry;
use super::kind::{Kind, Loaded, Loader, OnProgress, Prepared, Workload};
use super::params;
use crate::domain::case::Member;
use crate::domain::case::{self, Mode};
use crate::domain::catalog::Capabilities;
use crate::domain::metric::{Measurement, Metric};
use crate::domain::param_error::ParamError;
use crate::domain::protocol::PrepareRequest;
use crate::domain::source::{Method, Source};
use crate::domain::stats::Sorted;
use crate::domain::traits::{KindTraits, MemorySaver, Preparation};
use crate::meter::preparation;
use crate::model::Context;
use crate::model::size::Size;
use crate::model::{Footprint, HostCache};
use crate::recorder::{Failure, Recorder};

/// How many steps' swap times are kept.
const KEPT_STEPS: usize = 64;

/// The spec has filled in each member's kind and params.
#[derive(Deserialize)]
struct Given {
    members: Vec<Member>,
    max_resident: Option<Size>,
}

pub struct Params {
    members: Vec<(Member, Loader)>,
    max_resident: usize,
}

impl Params {
    fn swaps(&self) -> bool {
        self.max_resident < self.members.len()
    }
}

struct Slot {
    cx: Context,
    loaded: Option<Box<dyn Workload>>,
    last_used: u64,
}

pub struct Ensemble {
    params: Rc<Params>,
    slots: Vec<Slot>,
    size: Footprint,
    clock: u64,
    steps: usize,
    /// Seconds, for the latest steps, in no order.
    swap_times: [f64; KEPT_STEPS],
}

impl Kind for Ensemble {
    type Params = Rc<Params>;
    const TRAITS: KindTraits = KindTraits {
        has_members: true,
        memory_savers: &[MemorySaver {
            param: "max_resident",
            suggestion: "1",
            mode: Mode::Inference,
            splits_batch: false,
        }],
        preparation: Preparation::Per(&["members"]),
        ..KindTraits::PLAIN
    };

    fn properties() -> Map<String, Value> {
        let members = json!({ "type": "array", "description": "Tables of `model`, `precision` and `batch_size`." });
        let max_resident = json!({ "type": "integer", "minimum": 1, "description": "How many members are loaded at once." });
        Map::from_iter([("members".into(), members), ("max_resident".into(), max_resident)])
    }

    fn parse(given: &case::Params) -> Result<Rc<Params>, ParamError> {
        let (Given { members, max_resident }, kinds) =
            (params::parse(given)?, Registry::built_in());
        let with_loader = |member: Member| {
            let blame = |failure: Failure| ParamError::new("members", failure.reason);
            let traits = kinds.traits(&member.definition).map_err(blame)?;
            if traits.accepts_any_param || traits.unpredictable.is_some() {
                let model = &member.definition.model;
                return Err(ParamError::new(
                    "members",
                    format!("`{model}` needs a process of its own"),
                ));
            }
            let loader = kinds.loader(&member.definition).map_err(blame)?;
            Ok((member, loader))
        };
        let members = members.into_iter().map(with_loader).collect::<Result<_, _>>()?;
        Ok(Rc::new(Params { members, max_resident: max_resident.map_or(usize::MAX, Size::get) }))
    }

    fn describe(params: &Rc<Params>) -> Capabilities {
        let own = [Metric::Parameters, Metric::WeightMemory, Metric::UnquantizedLayers]
            .into_iter()
            .chain(params.swaps().then_some(Metric::SwapTime));
        Capabilities {
            is_native: true,
            ..Capabilities::inference(&[&Vec::from_iter(own), &Metric::OF_EVERY_STEP])
        }
    }

    fn prepare(
        params: &Rc<Params>,
        request: &PrepareRequest,
        on_progress: OnProgress,
    ) -> Result<Prepared, Failure> {
        let (kinds, mut members) = (Registry::built_in(), Vec::new());
        let mut input_files = Vec::new();
        for (member, _) in &params.members {
            let mut own =
                PrepareRequest { definition: (*member.definition).clone(), ..request.clone() };
            let prepared = kinds.prepare(&own, on_progress)?;
            own.definition.params.extend(prepared.params);
            input_files.extend(prepared.input_files);
            members.push(Member { definition: own.definition.into(), ..*member });
        }
        Ok(Prepared { params: [("members".into(), json!(members))].into(), input_files })
    }

    fn load(params: &Rc<Params>, cx: &Context, out: &mut Recorder) -> Loaded {
        let slot = |(member, _): &(Member, Loader)| Slot {
            cx: Context {
                precision: member.precision,
                batch_size: member.batch_size as usize,
                host_cache: params.swaps().then(HostCache::default),
                ..cx.clone()
            },
            loaded: None,
            last_used: 0,
        };
        let slots = params.members.iter().map(slot).collect();
        let mut ensemble = Self {
            params: params.clone(),
            slots,
            size: Footprint::default(),
            clock: 0,
            steps: 0,
            swap_times: [0.0; KEPT_STEPS],
        };
        for (index, (member, _)) in params.members.iter().enumerate() {
            let Some(own) = ensemble.resident(index, out)?.footprint() else { continue };
            let size = &mut ensemble.size;
            (size.parameters, size.bytes, size.quantized) = (
                size.parameters + own.parameters,
                size.bytes + own.bytes,
                size.quantized + own.quantized,
            );
            size.unquantized.extend(
                own.unquantized.iter().map(|name| format!("{}.{name}", member.definition.model)),
            );
        }
        Ok(Box::new(ensemble))
    }
}

impl Ensemble {
    /// Loads a member unless it is loaded, first dropping the least recently used if there is no room.
    fn resident(
        &mut self,
        index: usize,
        out: &mut Recorder,
    ) -> Result<&mut Box<dyn Workload>, Failure> {
        let is_full = self.slots.iter().filter(|slot| slot.loaded.is_some()).count()
            >= self.params.max_resident;
        if is_full && self.slots[index].loaded.is_none() {
            let loaded = self.slots.iter_mut().filter(|slot| slot.loaded.is_some());
            loaded
                .min_by_key(|slot| slot.last_used)
                .into_iter()
                .for_each(|slot| slot.loaded = None);
        }
        self.clock += 1;
        let Slot { cx, loaded, last_used } = &mut self.slots[index];
        *last_used = self.clock;
        match loaded {
            Some(member) => Ok(member),
            None => Ok(loaded.insert(self.params.members[index].1(cx, out)?)),
        }
    }
}

impl Workload for Ensemble {
    fn footprint(&self) -> Option<Footprint> {
        Some(self.size.clone()).filter(|size| size.parameters > 0)
    }

    fn step(&mut self, out: &mut Recorder) -> Result<(), Failure> {
        let (mut swapping, swaps) = (0.0, self.params.swaps());
        // Only a swap has to be told apart from the work around it.
        let settled = |out: &Recorder| {
            if swaps { out.device().synchronize() } else { Ok(()) }
                .map(|()| (Instant::now(), preparation::time_spent()))
        };
        for index in 0..self.slots.len() {
            let (start, prepared) = settled(out)?;
            let member = self.resident(index, out)?;
            let (end, prepared_since) = settled(out)?;
            swapping += (end - start).saturating_sub(prepared_since - prepared).as_secs_f64();
            member.step(out)?;
        }
        self.swap_times[self.steps % KEPT_STEPS] = swapping;
        self.steps += 1;
        Ok(())
    }

    fn finish(&mut self, out: &mut Recorder) {
        let times = Sorted::new(self.swap_times[..self.steps.min(KEPT_STEPS)].iter().copied());
        if let Some(times) = times.filter(|_| self.params.swaps() && !out.is_virtual()) {
            let figure = Metric::SwapTime.measured(
                times.median(),
                Source::new(
                    Method::Timed,
                    "dropping members and copying others from the host, in one step",
                ),
            );
            out.figure(|| Measurement {
                interval: Some(times.interval(0.5)),
                few_samples: times.count() < 6,
                ..figure
            });
        }
    }
}
