//! The schemas of single values, from which the tables' schemas are built.

use serde_json::{Value, json};

use crate::domain::named::Named;

pub fn with_description(description: &str, mut schema: Value) -> Value {
    schema["description"] = description.into();
    schema
}

/// A table that has no keys other than `properties`.
pub fn table(required_keys: &[&str], properties: Value) -> Value {
    json!({
        "type": "object",
        "properties": properties,
        "required": required_keys,
        "additionalProperties": false,
    })
}

/// A list, or a single value that stands for a list of one.
pub fn one_or_more(item: Value) -> Value {
    json!({ "anyOf": [{ "type": "array", "items": item }, item] })
}

/// A reference to one of the schema's `definitions`.
pub fn reference(name: &str) -> Value {
    json!({ "$ref": format!("#/definitions/{name}") })
}

pub fn integer(description: &str, minimum: u64) -> Value {
    json!({ "description": description, "type": "integer", "minimum": minimum })
}

pub fn text(description: &str) -> Value {
    json!({ "description": description, "type": "string" })
}

/// A number with a unit, such as "4 GiB".
pub fn quantity(description: &str, example: &str) -> Value {
    json!({
        "description": description,
        "type": "string",
        "pattern": "^\\s*[-+.0-9]",
        "examples": [example],
    })
}

/// Text for which an editor offers `names`. It also accepts any text that matches `pattern`.
pub fn choice_with_pattern(names: &[&str], pattern: &str) -> Value {
    json!({ "anyOf": [{ "enum": names }, { "type": "string", "pattern": pattern }] })
}

/// One of `names`, in upper or lower case.
pub fn choice(names: &[&str]) -> Value {
    choice_with_pattern(names, &case_insensitive_pattern(names))
}

/// A variant of an enum, by any of its spellings. An editor offers only the canonical names.
pub fn named<T: Named>() -> Value {
    let names = Vec::from_iter(T::names());
    let mut spellings = Vec::new();
    for variant in T::ALL {
        spellings.extend(variant.spellings());
    }
    choice_with_pattern(&names, &case_insensitive_pattern(&spellings))
}

/// A pattern such as `^([cC][pP][uU]|[cC][uU][dD][aA])$`. JSON Schema has no flag to ignore case.
pub fn case_insensitive_pattern(words: &[&str]) -> String {
    let mut alternatives = Vec::new();
    for word in words {
        let mut pattern = String::new();
        for character in word.chars() {
            if character.is_alphabetic() {
                pattern.extend(['[', character, character.to_ascii_uppercase(), ']']);
            } else {
                pattern.push(character);
            }
        }
        alternatives.push(pattern);
    }
    format!("^({})$", alternatives.join("|"))
}
