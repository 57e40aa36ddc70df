//! The `crate` kind: a user's own [`Model`](crate::Model), whose binary is the worker.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::kind::{Kind, Loaded};
use super::{network, params};
use crate::domain::case::Params;
use crate::domain::catalog::Capabilities;
use crate::domain::declared::{self, Declarations};
use crate::domain::param_error::ParamError;
use crate::domain::traits::{KindTraits, Preparation};
use crate::model::Context;
use crate::model::training::TrainingParams;
use crate::recorder::{Failure, Recorder};

pub const KIND: &str = "crate";

#[derive(Deserialize, JsonSchema)]
pub struct CrateParams {
    /// The folder that holds its Cargo.toml.
    #[serde(default = "here")]
    pub path: String,
    /// The binary to build, if it has several.
    pub bin: Option<String>,
    /// The model to measure, if `runner::main!` names several.
    workload: Option<String>,
    /// Its cargo features to turn on.
    #[serde(default)]
    pub features: Vec<String>,
    #[serde(default)]
    metrics: Declarations,
}

fn here() -> String {
    ".".into()
}

impl CrateParams {
    pub fn of(given: &Params) -> Result<Self, ParamError> {
        params::parse(given)
    }
}

/// What the spec knows of a crate before it is built.
pub struct Crate;

impl Kind for Crate {
    type Params = (CrateParams, TrainingParams);
    const TRAITS: KindTraits = KindTraits {
        accepts_any_param: true,
        is_user_crate: true,
        memory_savers: &TrainingParams::MEMORY_SAVERS,
        preparation: Preparation::PerDefinition,
        ..KindTraits::PLAIN
    };

    fn properties() -> Map<String, Value> {
        let mut properties = params::properties::<CrateParams>();
        properties.extend(params::properties::<TrainingParams>());
        properties
    }

    fn parse(given: &Params) -> Result<Self::Params, ParamError> {
        let (own, training): Self::Params = (params::parse(given)?, params::parse(given)?);
        declared::check(&own.metrics)?;
        training.check()?;
        Ok((own, training))
    }

    fn describe((own, training): &Self::Params) -> Capabilities {
        Capabilities { declared: own.metrics.clone(), ..network::capabilities(Some(training)) }
    }

    fn load(_: &Self::Params, _: &Context, _: &mut Recorder) -> Loaded {
        Err(Failure::unsupported("a crate's model runs only in that crate's binary"))
    }
}

/// Which of a binary's models the params mean.
pub fn choose(given: &Params, names: &[&str]) -> Result<usize, ParamError> {
    let found = match CrateParams::of(given)?.workload {
        Some(wanted) => names.iter().position(|name| name.eq_ignore_ascii_case(&wanted)),
        None => (names.len() == 1).then_some(0),
    };
    found.ok_or_else(|| {
        ParamError::new("workload", format!("name one of the crate's models: {}", names.join(", ")))
    })
}

/// Only the built crate knows which params its model has.
pub fn check_names(given: &Params, of_the_model: &Map<String, Value>) -> Result<(), ParamError> {
    let shared = Crate::properties();
    let Some(stray) =
        given.keys().find(|key| !shared.contains_key(*key) && !of_the_model.contains_key(*key))
    else {
        return Ok(());
    };
    let own: Vec<_> = of_the_model
        .keys()
        .filter(|key| !shared.contains_key(*key))
        .map(|key| format!("`{key}`"))
        .collect();
    let own = if own.is_empty() { "none".into() } else { own.join(", ") };
    Err(ParamError::new(stray, format!("the crate's model has no such param; it has {own}")))
}
