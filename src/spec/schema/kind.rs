//! The schema of the keys that depend on a model's kind.

use serde_json::{Map, Value, json};

use super::values::{case_insensitive_pattern, choice, one_or_more};
use crate::domain::catalog::KindInfo;
use crate::domain::declared;

/// A rule that says what `params`, `sweep` and `metrics` may hold if a model is of this kind.
pub fn rule(kind: &KindInfo) -> Value {
    let mut single_values = Map::new();
    let mut lists_of_values = Map::new();
    for (key, schema) in &kind.properties {
        let schema = as_written_in_spec(schema);
        single_values.insert(key.clone(), schema.clone());
        lists_of_values.insert(key.clone(), one_or_more(schema));
    }
    // The schema `false` accepts nothing.
    let metrics = single_values.get(declared::KEY).cloned().unwrap_or(Value::Bool(false));
    let params = params_table(kind, single_values);
    let sweep = json!({
        "anyOf": [params_table(kind, lists_of_values), { "type": "array", "items": params }],
    });
    json!({
        "if": {
            "properties": { "kind": { "pattern": case_insensitive_pattern(&[kind.name]) } },
            "required": ["kind"],
        },
        "then": { "properties": { "params": params, "sweep": sweep, "metrics": metrics } },
    })
}

fn params_table(kind: &KindInfo, properties: Map<String, Value>) -> Value {
    json!({
        "type": "object",
        "properties": properties,
        "additionalProperties": kind.traits.accepts_any_param,
    })
}

/// Adapts a param's schema to what a spec may write. TOML has no null, a single value stands for a
/// list, and a choice ignores case.
fn as_written_in_spec(schema: &Value) -> Value {
    let mut keywords = schema.as_object().cloned().unwrap_or_default();
    keywords.retain(|keyword, value| keyword != "format" && !value.is_null());
    let description = keywords.remove("description");
    let default = keywords.remove("default");

    let mut adapted = if let Some(names) = schema["enum"].as_array() {
        let names: Vec<&str> = names.iter().filter_map(Value::as_str).collect();
        choice(&names)
    } else if schema["type"] == "array" {
        one_or_more(keywords.remove("items").unwrap_or(json!({})))
    } else {
        Value::Object(keywords)
    };
    if let Some(description) = description {
        adapted["description"] = description;
    }
    if let Some(default) = default {
        adapted["default"] = default;
    }
    adapted
}
