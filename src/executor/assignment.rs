//! A case, with everything that running it takes.

use std::path::PathBuf;

use super::setup::Setup;
use crate::domain::case::Case;
use crate::domain::experiment::{Experiment, Largest};
use crate::domain::measure::Measure;
use crate::domain::target::Target;

#[derive(Clone, Copy)]
pub struct Assignment<'a> {
    pub case: &'a Case,
    pub setup: &'a Setup,
    pub measure: &'a Measure,
    pub target: Option<&'a Target>,
    /// The largest batch that a search of this model tries.
    pub search_up_to: Option<u64>,
    pub largest: Option<&'a Largest>,
    /// Present if its peak is to be explained. The paths of its code are shown from these folders.
    pub explain_in: Option<&'a [PathBuf]>,
}

impl<'a> Assignment<'a> {
    pub fn new(experiment: &'a Experiment, case: &'a Case, setup: &'a Setup) -> Self {
        let model = experiment.model(case.model()).expect("a plan's cases come from its models");
        Self {
            case,
            setup,
            measure: &model.measure,
            target: experiment.target.as_ref(),
            search_up_to: model.search_up_to,
            largest: model.largest.as_ref(),
            explain_in: None,
        }
    }
}
