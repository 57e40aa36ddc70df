//! An ensemble's `members`, which name other models of the spec.

use std::sync::Arc;

use serde_json::Value;

use super::error::{Result, SpecError};
use super::node::Node;
use crate::domain::case::Member;
use crate::domain::case::{Definition, MAX_BATCH_SIZE, Precision};

pub const KEY: &str = "members";

/// The definitions of each model that has no members itself, by name.
pub type Candidates<'a> = [(&'a str, &'a [Arc<Definition>])];

/// The members with their definitions written in, so that a worker needs no other model, and a diff
/// sees a change to any of them.
pub fn resolve(node: Node, candidates: &Candidates) -> Result<Value> {
    let members = node
        .some_items()?
        .into_iter()
        .map(|node| member(node, candidates))
        .collect::<Result<Vec<_>>>()?;
    Ok(serde_json::to_value(members).unwrap_or_default())
}

fn member(node: Node, candidates: &Candidates) -> Result<Member> {
    // A bare name stands for a table with only that.
    let table =
        node.is_table().then(|| node.table(&["model", "precision", "batch_size"])).transpose()?;
    let name = table.map_or(Ok(node), |table| table.require("model", "\"dqn\""))?;
    let text = name.text()?;
    let definition = match candidates.iter().find(|(candidate, _)| *candidate == text) {
        Some((_, [definition])) => definition.clone(),
        Some(_) => {
            return Err(name.error(
                format!("`{text}` has a sweep, so it is not one model"),
                "name a model without one",
            ));
        }
        None => {
            let hint =
                SpecError::unknown("model", text, candidates.iter().map(|(name, _)| *name)).hint;
            return Err(
                name.error(format!("no model that can be a member is named `{text}`"), hint)
            );
        }
    };
    let get = |key| table?.get(key);
    Ok(Member {
        definition,
        precision: get("precision").map_or(Ok(Precision::F32), Node::named)?,
        batch_size: get("batch_size").map_or(Ok(1), |node| node.whole(1..=MAX_BATCH_SIZE))?,
    })
}
