//! The steps from a spec's text to a [`Spec`].

use std::collections::HashSet;

use super::error::Result;
use super::grid::Axes;
use super::model::{Defaults, SHARED_KEYS};
use super::model_list::ModelList;
use super::node::{Node, Table};
use super::options::Override;
use super::plan::Spec;
use super::selector::Vocabulary;
use super::{settings, source, threshold, threshold_check};
use crate::domain::case::{Case, DeviceKind};
use crate::domain::catalog::KindInfo;
use crate::domain::experiment::Experiment;
use crate::domain::named::Named;

const TOP_LEVEL_KEYS: [&str; 8] =
    ["name", "target", "measure", "defaults", "model", "threshold", "diff", "slurm"];
/// File systems allow 255 bytes, and the files that are named after an experiment add a suffix.
const MAX_NAME_BYTES: usize = 200;

impl Spec {
    /// Reads and checks a spec. `overrides` are the `--set` arguments.
    ///
    /// The spec has to be valid without the overrides. Its thresholds are not checked again with
    /// them, so a threshold that then selects no case is skipped.
    pub fn parse(
        text: &str,
        default_name: &str,
        catalog: &[KindInfo],
        overrides: &[String],
    ) -> Result<Self> {
        let tree = source::parse(text)?;
        let root = Node::root(&tree).table_with_keys(&TOP_LEVEL_KEYS)?;
        let defaults = read_defaults(root)?;
        let name = root.read("name", experiment_name)?.unwrap_or(default_name);
        let target = root.read("target", settings::target)?;
        let tolerance = root.read("diff", settings::tolerance)?.unwrap_or_default();
        let slurm = root.read("slurm", settings::slurm)?.unwrap_or_default();

        let models = ModelList::read(root, catalog, defaults, &[])?;
        let expanded = models.expand(target.as_ref())?;
        models.check_selectors_match(&expanded.grids)?;
        models.check_some_case_remains(&expanded.grids)?;

        let experiment = Experiment {
            name: name.into(),
            target,
            models: expanded.plans,
            thresholds: Vec::new(),
            tolerance,
            secrets_digest: None,
        };
        let mut spec = Self { experiment, slurm, grids: expanded.grids };
        if let Some(thresholds) = root.get("threshold") {
            spec.add_thresholds(thresholds, &models.vocabulary)?;
        }

        if !overrides.is_empty() {
            let overrides = parse_overrides(overrides, &models.vocabulary)?;
            let overridden = ModelList::read(root, catalog, defaults, &overrides)?;
            let expanded = overridden.expand(spec.experiment.target.as_ref())?;
            spec.experiment.models = expanded.plans;
            spec.grids = expanded.grids;
        }
        Ok(spec)
    }

    /// Reads each `[[threshold]]`, and checks it against the cases of all devices.
    fn add_thresholds(&mut self, list: Node, vocabulary: &Vocabulary) -> Result<()> {
        let cases: Vec<Case> =
            DeviceKind::ALL.iter().flat_map(|&device| self.cases(device)).collect();
        let mut names = HashSet::new();
        for node in list.items() {
            let threshold = threshold::read(node, vocabulary, &self.experiment)?;
            let table = node.table()?;
            threshold_check::check(table, &threshold, &self.experiment, vocabulary, &cases)?;
            if !names.insert(threshold.name.clone()) {
                let title = format!("two thresholds are named `{}`", threshold.name);
                return Err(table.error_at("name", title, "give this one another `name`"));
            }
            self.experiment.thresholds.push(threshold);
        }
        Ok(())
    }
}

fn read_defaults(root: Table<'_>) -> Result<Defaults<'_>> {
    let table = root.read("defaults", |node| node.table_with_keys(&SHARED_KEYS))?;
    if let Some(table) = table {
        // A bad default is a mistake even if every model sets that key itself.
        Axes::read(|key| table.get(key))?;
    }
    Ok(Defaults { table, measure: root.get("measure") })
}

fn experiment_name(node: Node<'_>) -> Result<&str> {
    let name = node.label()?;
    if name.contains(['/', '\\']) || name.starts_with('.') || name.len() > MAX_NAME_BYTES {
        return Err(node.error(
            "`name` has to work as a file name",
            "keep it short, with no slash and no leading dot",
        ));
    }
    Ok(name)
}

/// Parses the `--set` arguments, each of which has to name a model of the spec.
fn parse_overrides(arguments: &[String], vocabulary: &Vocabulary) -> Result<Vec<Override>> {
    let mut overrides = Vec::new();
    for argument in arguments {
        overrides.push(Override::parse(argument)?);
    }
    for Override { model, .. } in &overrides {
        vocabulary.check_model(model)?;
    }
    Ok(overrides)
}
