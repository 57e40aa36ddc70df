//! All that a spec needs to know about the kinds of model.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::case::{Mode, Params};
use super::declared::Declarations;
use super::metric::Metric;
use super::param_error::ParamError;
use super::traits::KindTraits;

pub struct KindInfo {
    pub name: &'static str,
    /// The JSON Schema of each param, with its default.
    pub properties: Map<String, Value>,
    pub traits: KindTraits,
    pub check: fn(&Params) -> Result<Capabilities, ParamError>,
}

/// What a kind can do with one set of params.
#[derive(Default)]
pub struct Capabilities {
    /// The modes that it runs in, each with the metrics that it gives there.
    pub metrics: BTreeMap<Mode, Vec<Metric>>,
    /// Those that it gives beside them, in every mode.
    pub declared: Declarations,
    /// Whether its weights come in one format, so that its only precision is `native`.
    pub is_native: bool,
}

impl Capabilities {
    pub fn inference(metrics: &[&[Metric]]) -> Self {
        Self { metrics: [(Mode::Inference, metrics.concat())].into(), ..Self::default() }
    }
}
