//! The params of `ensemble`.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::domain::case::{self, Member};
use crate::domain::param_error::ParamError;
use crate::domain::protocol::MAX_MESSAGE_BYTES;
use crate::kinds::kind::Loader;
use crate::kinds::params;
use crate::kinds::registry::Registry;
use crate::model::size::Size;
use crate::recorder::Failure;

/// The params as the spec passes them, with each member's kind and params filled in.
#[derive(Deserialize)]
struct SpecParams {
    members: Vec<Member>,
    max_resident: Option<Size>,
}

pub struct Params {
    pub members: Vec<LoadableMember>,
    /// How many members may be loaded at once.
    pub max_resident: usize,
}

/// A member whose own params have been parsed.
pub struct LoadableMember {
    pub member: Member,
    pub load: Loader,
    /// How many of the members after it are the same model in the same precision.
    pub later_copies: u64,
}

impl Params {
    pub fn properties() -> Map<String, Value> {
        let members = json!({
            "type": "array",
            "description": "Tables of `model`, `precision` and `batch_size`.",
        });
        let max_resident = json!({
            "type": "integer",
            "minimum": 1,
            "description": "How many members are loaded at once.",
        });
        Map::from_iter([("members".into(), members), ("max_resident".into(), max_resident)])
    }

    pub fn parse(given: &case::Params, kinds: &Registry) -> Result<Self, ParamError> {
        // Preparing the ensemble sends all of its members back in one message.
        if given.get("members").is_some_and(|list| list.to_string().len() > MAX_MESSAGE_BYTES) {
            let problem = "their params together are over the limit of 1 MiB; list fewer members";
            return Err(ParamError::new("members", problem));
        }
        let given: SpecParams = params::parse(given)?;
        let mut members = Vec::new();
        for member in given.members {
            members.push(LoadableMember::new(member, kinds)?);
        }
        count_later_copies(&mut members);
        let max_resident = given.max_resident.map_or(usize::MAX, Size::get);
        Ok(Self { members, max_resident })
    }

    /// Whether members have to be dropped and loaded again to make room for each other.
    pub fn needs_swapping(&self) -> bool {
        self.max_resident < self.members.len()
    }
}

fn count_later_copies(members: &mut [LoadableMember]) {
    let mut copies_seen = HashMap::new();
    for LoadableMember { member, later_copies, .. } in members.iter_mut().rev() {
        let copies = copies_seen.entry((&member.definition.model, member.precision)).or_insert(0);
        *later_copies = *copies;
        *copies += 1;
    }
}

impl LoadableMember {
    fn new(member: Member, kinds: &Registry) -> Result<Self, ParamError> {
        let to_param_error = |failure: Failure| ParamError::new("members", failure.reason);
        let traits = kinds.traits(&member.definition).map_err(to_param_error)?;
        if traits.accepts_any_param || traits.unpredictable.is_some() {
            let message = format!("`{}` needs a process of its own", member.definition.model);
            return Err(ParamError::new("members", message));
        }
        let load = kinds.loader(&member.definition).map_err(to_param_error)?;
        Ok(Self { member, load, later_copies: 0 })
    }
}
