//! The JSON Schema of a spec: its keys, types, defaults and limits.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::*;

/// Keywords whose text is for people.
const PROSE_KEYWORDS: [&str; 2] = ["description", "title"];
/// Keywords whose object maps names to schemas. A name there may well be `description`.
const NAME_KEYWORDS: [&str; 4] = ["$defs", "definitions", "patternProperties", "properties"];
/// Keywords whose value is data rather than a schema.
const DATA_KEYWORDS: [&str; 4] = ["const", "default", "enum", "examples"];

#[test]
fn the_schema_keeps_its_keys_types_and_defaults() {
    let schema = Project::empty().runner(&["schema"]).exits(0).json();
    let mut lines = BTreeSet::new();
    list_schema("", &schema, &mut lines);
    insta::assert_snapshot!("schema", Vec::from_iter(lines).join("\n"));
}

/// Adds a line for the schema at `path`, and one for each schema inside it.
fn list_schema(path: &str, schema: &Value, lines: &mut BTreeSet<String>) {
    let Some(keywords) = schema.as_object() else {
        lines.insert(format!("{path}: {schema}"));
        return;
    };
    let mut facts = Vec::new();
    for (keyword, value) in keywords {
        let keyword = keyword.as_str();
        if PROSE_KEYWORDS.contains(&keyword) {
            continue;
        }
        if DATA_KEYWORDS.contains(&keyword) {
            facts.push(format!("{keyword}={value}"));
        } else if NAME_KEYWORDS.contains(&keyword) {
            let prefix = if keyword == "properties" { "." } else { &format!("/{keyword}/") };
            for (name, child) in value.as_object().unwrap() {
                list_schema(&format!("{path}{prefix}{name}"), child, lines);
            }
        } else if value.is_object() {
            list_schema(&format!("{path}/{keyword}"), value, lines);
        } else if value[0].is_object() {
            for (index, child) in value.as_array().unwrap().iter().enumerate() {
                list_schema(&format!("{path}/{keyword}[{}]", label(index, child)), child, lines);
            }
        } else {
            facts.push(format!("{keyword}={value}"));
        }
    }
    if !facts.is_empty() {
        facts.sort();
        lines.insert(format!("{path}: {}", facts.join(" ")));
    }
}

/// Names the schema of a kind by that kind, so that adding a kind changes no other kind's lines.
fn label(index: usize, schema: &Value) -> String {
    let Some(pattern) = schema["if"]["properties"]["kind"]["pattern"].as_str() else {
        return index.to_string();
    };
    // The pattern ignores case, as in `^([dD][qQ][nN])$`.
    pattern
        .chars()
        .filter(|symbol| symbol.is_ascii_lowercase() || symbol.is_ascii_digit())
        .collect()
}
