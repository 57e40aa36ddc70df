//! Look-ups across all families of model, both decoders and encoders.

use serde_json::Value;

use super::{decoders, encoders};
use crate::recorder::Failure;

/// The function that gives a family's default config.
pub fn config_defaults(model_type: &str) -> Result<fn() -> Value, Failure> {
    if let Some(family) = decoders::find(model_type) {
        return Ok(family.defaults);
    }
    if let Some(family) = encoders::find(model_type) {
        return Ok(family.defaults);
    }
    Err(unknown_architecture(model_type))
}

/// The failure for an architecture that no family covers. It lists those that are covered.
pub fn unknown_architecture(name: &str) -> Failure {
    let mut known = Vec::new();
    for family in decoders::FAMILIES {
        known.push(family.model_type);
    }
    for family in encoders::FAMILIES {
        known.push(family.model_type);
    }
    Failure::unsupported(format!(
        "there is no adapter for the architecture `{name}`, only for {}",
        known.join(", ")
    ))
}
