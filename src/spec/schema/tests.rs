//! Checks that the schema and the parser take the same keys.

use std::collections::BTreeSet;

use super::schema;
use crate::kinds;
use crate::spec::Spec;

/// This is like no valid key, so the parser's hint lists all the keys of its table.
const UNKNOWN_KEY: &str = "zzzzzzzzz";

/// `text` has [`UNKNOWN_KEY`] in one table, and `pointer` leads to that table in the schema.
#[track_caller]
fn assert_same_keys(text: &str, pointer: &str) {
    let hint = Spec::parse(text, "", kinds::catalog(), &[]).err().unwrap().hint;
    let list = hint.strip_prefix("use one of: ").expect(&hint);
    let parser_keys: BTreeSet<&str> = list.split(", ").collect();

    let schema = schema(kinds::catalog());
    let properties = schema.pointer(pointer).expect(pointer)["properties"].as_object().unwrap();
    let schema_keys: BTreeSet<&str> = properties.keys().map(String::as_str).collect();
    assert_eq!(schema_keys, parser_keys, "{pointer}");
}

#[test]
fn every_table_has_exactly_the_keys_that_the_parser_takes() {
    assert_same_keys(&format!("{UNKNOWN_KEY} = 1"), "");
    for (before_key, pointer) in [
        ("[target]\n", "/properties/target"),
        ("[measure]\n", "/definitions/measure"),
        ("[defaults]\n", "/properties/defaults"),
        ("[diff]\n", "/properties/diff"),
        ("[slurm]\n", "/properties/slurm"),
        ("[[threshold]]\n", "/definitions/threshold"),
        ("", "/definitions/model"),
        ("batch_sizes.", "/definitions/model/properties/batch_sizes/anyOf/1"),
        ("max_batch.", "/definitions/model/properties/max_batch/anyOf/1"),
    ] {
        let text = format!("[[model]]\nkind = 'dqn'\n{before_key}{UNKNOWN_KEY} = 1");
        assert_same_keys(&text, pointer);
    }
}

#[test]
fn every_kind_has_exactly_the_params_that_the_parser_takes() {
    for (index, kind) in kinds::catalog().iter().enumerate() {
        if kind.traits.accepts_any_param {
            continue;
        }
        let mut text = format!("[[model]]\nkind = '{}'\nparams.{UNKNOWN_KEY} = 1\n", kind.name);
        if kind.traits.has_members {
            text.push_str("params.members = 'a'");
        }
        let pointer = format!("/definitions/model/allOf/{index}/then/properties/params");
        assert_same_keys(&text, &pointer);
    }
}
