//! The limits on how large a spec may be once it is expanded.

use super::error::Result;
use super::members::{self, Candidates};
use super::model::ModelTable;
use crate::domain::units::MIB;

const MAX_CASES: u64 = 100_000;
const MAX_PARAM_BYTES: u64 = 64 * MIB;
const MAX_LABEL_BYTES: u64 = 256 * MIB;
const TOO_MANY_PARAMS: &str = "the experiment is over the limit of 64 MiB of params";

/// The totals of the models that have been read so far.
#[derive(Clone, Default)]
pub struct SpecSize {
    cases: u64,
    param_bytes: u64,
    /// The text that tells the cases apart: their models' names and their swept params.
    label_bytes: u64,
}

impl SpecSize {
    /// Fails if this model takes a total over its limit.
    pub fn add(&mut self, model: &ModelTable) -> Result<()> {
        self.cases = self.cases.saturating_add(model.case_count());
        if self.cases > MAX_CASES {
            let title = "the experiment is over the limit of 100,000 cases";
            let hint = format!(
                "this model brings the count to {}; split the spec, or shorten its sweeps",
                self.cases
            );
            return Err(model.name_node.error(title, hint));
        }
        self.param_bytes += model.params.expanded_bytes();
        if self.param_bytes > MAX_PARAM_BYTES {
            let hint = "each point of a sweep has a copy of the model's params; \
                        shorten those, or the sweep";
            return Err(model.name_node.error(TOO_MANY_PARAMS, hint));
        }
        self.label_bytes += model.params.label_bytes() * model.case_count();
        if self.label_bytes > MAX_LABEL_BYTES {
            let title = "the experiment is over the limit of 256 MiB of case names";
            let hint = "each case is named after its model and its swept params; shorten those";
            return Err(model.name_node.error(title, hint));
        }
        Ok(())
    }

    /// Counts the copies that an ensemble takes of its members' params, before it takes them.
    pub fn add_members(&mut self, ensemble: &ModelTable, candidates: &Candidates) -> Result<()> {
        let Some(list) = ensemble.members_node else { return Ok(()) };
        for member in members::read(list, candidates)? {
            let bytes = serde_json::to_vec(&member).unwrap_or_default().len() as u64;
            self.param_bytes += bytes * ensemble.params.sweep.point_count();
            if self.param_bytes > MAX_PARAM_BYTES {
                let hint = "each member has a copy of its model's params; list fewer members";
                return Err(list.key_error(TOO_MANY_PARAMS, hint));
            }
        }
        Ok(())
    }
}
