//! All that a spec needs to know about the kinds of model.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::case::{Definition, Mode, Params, Precision};
use super::declared::Declarations;
use super::metric::Metric;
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

/// A model within an ensemble.
#[derive(Serialize, Deserialize)]
pub struct Member {
    #[serde(flatten)]
    pub definition: Arc<Definition>,
    pub precision: Precision,
    pub batch_size: u64,
}

impl Member {
    /// The members, if that is what a param holds.
    pub fn list(value: &Value) -> Option<Vec<Self>> {
        value.get(0)?.as_object()?;
        Vec::deserialize(value).ok()
    }
}

/// A param that a model cannot work with.
#[derive(Debug, thiserror::Error)]
#[error("param `{key}`: {message}")]
pub struct ParamError {
    pub(crate) key: String,
    pub(crate) message: String,
}

impl ParamError {
    /// Blames the param named `key`, at which the spec's error will point.
    pub fn new(key: &str, message: impl Into<String>) -> Self {
        Self { key: key.into(), message: message.into() }
    }
}
