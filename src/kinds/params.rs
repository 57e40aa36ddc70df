//! Converts between a spec's params, which are JSON values, and a kind's typed ones.

use std::path::PathBuf;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::kind::Prepared;
use crate::domain::case::Params;
use crate::domain::param_error::ParamError;
use crate::recorder::Failure;

/// Phrases in serde's messages, each with what a spec's author is told instead.
const PLAIN_WORDS: [(&str, &str); 6] = [
    ("a nonzero usize", "a whole number of 1 or more"),
    ("expected u64", "expected a whole number of 0 or more"),
    ("expected f64", "expected a number"),
    ("a sequence", "a list"),
    ("invalid type: ", "found "),
    ("invalid value: ", "found "),
];

/// The JSON Schema of each field of `P`. A field's doc comment becomes its description.
pub fn properties<P: JsonSchema>() -> Map<String, Value> {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<P>();
    schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default()
}

/// Parses the params that `P` has a field for, and ignores the others.
pub fn parse<P: DeserializeOwned>(params: &Params) -> Result<P, ParamError> {
    let object = Value::Object(params.clone().into_iter().collect());
    serde_path_to_error::deserialize(object).map_err(to_param_error)
}

/// Finds the param that serde's error is about.
fn to_param_error(error: serde_path_to_error::Error<serde_json::Error>) -> ParamError {
    let message = error.inner().to_string();
    if let Some(param) = error.path().iter().next() {
        // serde names the two types only in the message.
        let is_string_mismatch = message.contains("string");
        let error = ParamError::new(&param.to_string(), in_plain_words(message));
        return ParamError { is_string_mismatch, ..error };
    }
    // A missing field has no path, and serde gives its name only in the message.
    if let Some(rest) = message.strip_prefix("missing field `") {
        let param = rest.trim_end_matches('`');
        return ParamError::new(param, "it has no default, so add it to `params`");
    }
    ParamError::new("", in_plain_words(message))
}

fn in_plain_words(mut message: String) -> String {
    for (jargon, plain) in PLAIN_WORDS {
        message = message.replace(jargon, plain);
    }
    message
}

/// Passes what a preparation has found on to the cases, as the param `found`. No spec can set it.
pub fn found(value: &impl Serialize, input_files: Vec<PathBuf>) -> Result<Prepared, Failure> {
    let value = serde_json::to_value(value).map_err(|error| Failure::refusal(error.to_string()))?;
    Ok(Prepared { params: [("found".into(), value)].into(), input_files })
}
