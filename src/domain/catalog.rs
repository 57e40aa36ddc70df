//! All that a spec needs to know about the kinds of model.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::case::{Definition, Mode, Params, Precision};
use super::declared::Declarations;
use super::metric::Metric;

pub struct KindInfo {
    pub name: &'static str,
    /// The JSON Schema of each param, with its default.
    pub properties: Map<String, Value>,
    pub traits: KindTraits,
    pub check: fn(&Params) -> Result<Capabilities, ParamError>,
}

/// How a kind differs from a plain network, whatever its params.
#[derive(Clone, Copy)]
pub struct KindTraits {
    /// It is one case made of other models, which its param `members` names.
    pub has_members: bool,
    /// It is the user's own, so it takes any further params, and declares its metrics.
    pub accepts_any_param: bool,
    /// The work is another program's, so there is no allocator to count.
    pub is_external: bool,
    /// Unless the spec says otherwise, it gets no warm-up and one sample.
    pub runs_once: bool,
    /// Why `predict` cannot count it, if it cannot.
    pub unpredictable: Option<&'static str>,
    pub preparation: Preparation,
}

impl KindTraits {
    pub const PLAIN: Self = Self {
        has_members: false,
        accepts_any_param: false,
        is_external: false,
        runs_once: false,
        unpredictable: None,
        preparation: Preparation::Never,
    };
    pub const EXTERNAL: Self = Self {
        is_external: true,
        unpredictable: Some("another program does its work, so there is no allocation to count"),
        ..Self::PLAIN
    };
}

/// How often a kind has to get ready before any case runs.
#[derive(Clone, Copy)]
pub enum Preparation {
    Never,
    /// Once for each combination of these params.
    Per(&'static [&'static str]),
    PerDefinition,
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
