//! Lists the key paths of JSON documents with their types, in a form that no machine changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

/// Objects whose keys are data, such as the names of a model's params. Each key is listed as `*`.
const OBJECTS_WITH_ANY_KEY: [&str; 4] = ["environment", "metrics", "params", "samples"];

/// The ends of paths that have a value on some machines only, such as a laptop or a busy one.
const MACHINE_DEPENDENT: [&str; 8] = [
    "cases[].host",
    "environment",
    "host.cpu",
    "host.memory",
    "host.name",
    "host.on_battery",
    "host.system",
    "warnings",
];

/// All tables of a template's context are alike, so their keys are listed once, under this name.
const TABLE: &str = "<table>";

/// For each path, as in `cases[].outcome`, the types that its values had. Null counts as a type
/// only where there was no other value.
#[derive(Default)]
pub struct Shape {
    types: BTreeMap<String, BTreeSet<&'static str>>,
}

impl Shape {
    pub fn of(documents: &[&Value]) -> Self {
        let mut shape = Self::default();
        for document in documents {
            shape.add("", document);
        }
        shape
    }

    pub fn add(&mut self, path: &str, value: &Value) {
        if MACHINE_DEPENDENT.iter().any(|end| path.ends_with(end)) {
            self.insert(path, "(depends on the machine)");
            return;
        }
        if path.ends_with("params.*") {
            self.insert(path, "(any)");
            return;
        }
        if is_table(value) && path != TABLE {
            self.insert(path, TABLE);
            self.add(TABLE, value);
            return;
        }
        self.insert(path, type_name(value));
        if let Some(items) = value.as_array() {
            for item in items {
                self.add(&format!("{path}[]"), item);
            }
        }
        if let Some(object) = value.as_object() {
            let has_any_key = OBJECTS_WITH_ANY_KEY.iter().any(|end| path.ends_with(end));
            for (key, child) in object {
                let key = if has_any_key { "*" } else { key };
                self.add(&format!("{path}.{key}"), child);
            }
        }
    }

    fn insert(&mut self, path: &str, type_name: &'static str) {
        self.types.entry(path.to_owned()).or_default().insert(type_name);
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (path, types) in &self.types {
            let mut names: Vec<&str> = types.iter().copied().collect();
            if names.len() > 1 {
                names.retain(|name| *name != "null");
            }
            let path = if path.is_empty() { "." } else { path };
            writeln!(f, "{path}: {}", names.join(" or "))?;
        }
        Ok(())
    }
}

fn is_table(value: &Value) -> bool {
    value.get("columns").is_some() && value.get("rows").is_some()
}

fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) => {
            if number.is_f64() {
                "float"
            } else {
                "integer"
            }
        }
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
