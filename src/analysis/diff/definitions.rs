//! Which of a model's params changed.

use std::collections::BTreeSet;

use serde_json::Value;

use super::change::{Aspect, Change, ChangeStatus, Side};
use super::findings::Findings;
use crate::domain::case::{Case, Definition, Member, same_value, show};
use crate::kinds;

/// A value as it was and as it is, in words.
struct ChangedText {
    base: String,
    new: String,
}

/// A param that has different values in two definitions. It is null on a side that lacks it.
struct ChangedParam<'a> {
    name: &'a str,
    base: &'a Value,
    new: &'a Value,
}

pub fn compare<'a>(base_case: &'a Case, new_case: &'a Case, findings: &mut Findings<'a>) {
    let base = &base_case.definition;
    let new = &new_case.definition;
    if base.kind != new.kind {
        let text = ChangedText { base: base.kind.clone(), new: new.kind.clone() };
        list(new_case, "kind", text, findings);
    }
    for param in changed_params(base, new) {
        list(new_case, param.name, describe(&param, base, new), findings);
    }
}

fn describe(param: &ChangedParam, base: &Definition, new: &Definition) -> ChangedText {
    let base_traits = kinds::traits(&base.kind);
    let new_traits = kinds::traits(&new.kind);
    let text = ChangedText {
        base: base_traits.show_param(param.name, param.base),
        new: new_traits.show_param(param.name, param.new),
    };
    // Two lists of the same members print alike, so the change is in the members' own params.
    if text.base == text.new
        && let Some(base_members) = base_traits.members_in(param.name, param.base)
        && let Some(new_members) = new_traits.members_in(param.name, param.new)
    {
        return changed_member_params(&base_members, &new_members).unwrap_or(text);
    }
    text
}

fn list<'a>(case: &'a Case, subject: &'a str, text: ChangedText, findings: &mut Findings<'a>) {
    let change = Change {
        base: Side::Text(text.base),
        new: Side::Text(text.new),
        ..Change::bare(ChangeStatus::Changed, Aspect::Definition, Some(case), subject)
    };
    findings.add(change, None);
}

fn changed_params<'a>(base: &'a Definition, new: &'a Definition) -> Vec<ChangedParam<'a>> {
    let names: BTreeSet<&String> = base.params.keys().chain(new.params.keys()).collect();
    let mut changed = Vec::new();
    for name in names {
        let base_value = base.params.get(name);
        let new_value = new.params.get(name);
        let has_changed = match (base_value, new_value) {
            (Some(base_value), Some(new_value)) => !same_value(base_value, new_value),
            // The params of two kinds have nothing to do with each other.
            _ if base.kind != new.kind => false,
            (Some(value), None) | (None, Some(value)) => !is_default(&new.kind, name, value),
            (None, None) => false,
        };
        if has_changed {
            let base = base_value.unwrap_or(&Value::Null);
            changed.push(ChangedParam { name, base, new: new_value.unwrap_or(&Value::Null) });
        }
    }
    changed
}

/// A param that only one side has, at its default, came with a version of its kind and not from
/// the spec.
fn is_default(kind: &str, param: &str, value: &Value) -> bool {
    let info = kinds::catalog().iter().find(|info| info.name == kind);
    let default = info.and_then(|info| info.properties.get(param)?.get("default"));
    same_value(default.unwrap_or(&Value::Null), value)
}

/// The params that differ in the members of an ensemble, as in "dqn.inputs=64".
fn changed_member_params(base_members: &[Member], new_members: &[Member]) -> Option<ChangedText> {
    let mut base_words = Vec::new();
    let mut new_words = Vec::new();
    for (base_member, new_member) in base_members.iter().zip(new_members) {
        let model = &new_member.definition.model;
        for param in changed_params(&base_member.definition, &new_member.definition) {
            base_words.push(format!("{model}.{}={}", param.name, show(param.base)));
            new_words.push(format!("{model}.{}={}", param.name, show(param.new)));
        }
    }
    if base_words.is_empty() {
        return None;
    }
    Some(ChangedText { base: base_words.join(" "), new: new_words.join(" ") })
}
