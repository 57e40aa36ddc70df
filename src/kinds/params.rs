//! Between a spec's params and a kind's typed ones.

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

pub fn properties<P: JsonSchema>() -> Map<String, Value> {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<P>();
    schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default()
}

/// Parses the params that `P` has a field for, and ignores the others.
pub fn parse<P: DeserializeOwned>(params: &Params) -> Result<P, ParamError> {
    let object = Value::Object(params.clone().into_iter().collect());
    serde_path_to_error::deserialize(object).map_err(|error| {
        let message = error.inner().to_string();
        if let Some(key) =
            message.strip_prefix("missing field `").filter(|_| error.path().iter().len() == 0)
        {
            return ParamError::new(
                key.trim_end_matches('`'),
                "it has no default, so add it to `params`",
            );
        }
        let key = error.path().iter().next().map(ToString::to_string).unwrap_or_default();
        ParamError::new(&key, in_plain_words(&message))
    })
}

fn in_plain_words(serde_message: &str) -> String {
    [
        ("a nonzero usize", "a whole number of 1 or more"),
        ("expected u64", "expected a whole number of 0 or more"),
        ("expected f64", "expected a number"),
        ("a sequence", "a list"),
        ("invalid type: ", "found "),
        ("invalid value: ", "found "),
    ]
    .iter()
    .fold(serde_message.to_owned(), |text, (jargon, plain)| text.replace(jargon, plain))
}

/// What getting ready has found, as the param `found`, which no spec can set.
pub fn found(value: &impl Serialize, input_files: Vec<PathBuf>) -> Result<Prepared, Failure> {
    let value = serde_json::to_value(value).map_err(|error| Failure::refusal(error.to_string()))?;
    Ok(Prepared { params: [("found".into(), value)].into(), input_files })
}
