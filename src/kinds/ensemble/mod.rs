//! The `ensemble` kind: several models in one process, each stepped in turn. If there are more than
//! `max_resident`, they are swapped in and out of the device's memory.

mod params;
mod workload;

use std::rc::Rc;

use serde_json::{Map, Value, json};

use self::params::{LoadableMember, Params};
use self::workload::EnsembleWorkload;
use super::kind::{Kind, Loaded, OnProgress, Prepared};
use super::registry::Registry;
use crate::domain::case::{self, Member, Mode};
use crate::domain::catalog::Capabilities;
use crate::domain::metric::Metric;
use crate::domain::param_error::ParamError;
use crate::domain::protocol::PrepareRequest;
use crate::domain::traits::{KindTraits, MemorySaver, Preparation};
use crate::model::Context;
use crate::recorder::{Failure, Recorder};

pub struct Ensemble;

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
        Params::properties()
    }

    fn parse(given: &case::Params) -> Result<Rc<Params>, ParamError> {
        Ok(Rc::new(Params::parse(given, &Registry::built_in())?))
    }

    fn describe(params: &Rc<Params>) -> Capabilities {
        let mut metrics = vec![Metric::Parameters, Metric::WeightMemory, Metric::UnquantizedLayers];
        if params.needs_swapping() {
            metrics.push(Metric::SwapTime);
        }
        metrics.extend(Metric::OF_EVERY_STEP);
        // Each member has its own precision, so the ensemble's is `native`.
        Capabilities { is_native: true, ..Capabilities::inference(&[&metrics]) }
    }

    /// Prepares each member, and adds what that finds to the member's params.
    fn prepare(
        params: &Rc<Params>,
        request: &PrepareRequest,
        on_progress: OnProgress,
    ) -> Result<Prepared, Failure> {
        let kinds = Registry::built_in();
        let mut members = Vec::new();
        let mut input_files = Vec::new();
        for LoadableMember { member, .. } in &params.members {
            let member_request = PrepareRequest {
                definition: (*member.definition).clone(),
                folders: request.folders.clone(),
                cache: request.cache.clone(),
                count_only: request.count_only,
            };
            let prepared = kinds.prepare(&member_request, on_progress)?;
            let mut definition = member_request.definition;
            definition.params.extend(prepared.params);
            input_files.extend(prepared.input_files);
            members.push(Member { definition: definition.into(), ..*member });
        }
        Ok(Prepared { params: [("members".into(), json!(members))].into(), input_files })
    }

    fn load(params: &Rc<Params>, cx: &Context, out: &mut Recorder) -> Loaded {
        Ok(Box::new(EnsembleWorkload::load(params, cx, out)?))
    }
}
