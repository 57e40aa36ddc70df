//! All of a spec's `[[model]]` tables, and the checks that involve more than one of them.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::error::{Result, SpecError};
use super::grid::Grid;
use super::members::Candidate;
use super::model::{Defaults, ExpandedModel, ModelTable};
use super::node::Table;
use super::options::Override;
use super::selector::{Vocabulary, WrittenSelector};
use crate::domain::case::{Case, DeviceKind};
use crate::domain::catalog::KindInfo;
use crate::domain::experiment::ModelPlan;
use crate::domain::named::Named;
use crate::domain::target::Target;
use crate::domain::units::MIB;

const MAX_CASES: u64 = 100_000;
const MAX_PARAM_BYTES: u64 = 64 * MIB;

/// The models of a spec, before their sweeps are expanded.
pub struct ModelList<'a> {
    /// There is at least one.
    models: Vec<ModelTable<'a>>,
    pub vocabulary: Vocabulary,
}

/// A plan and a grid for each model, in the spec's order.
#[derive(Default)]
pub struct ExpandedModels {
    pub plans: Vec<ModelPlan>,
    pub grids: Vec<Grid>,
}

impl<'a> ModelList<'a> {
    /// Reads every model. A spec that is too large is refused here, before expanding it takes time
    /// and memory.
    pub fn read(
        root: Table<'a>,
        catalog: &'a [KindInfo],
        defaults: Defaults<'a>,
        overrides: &[Override],
    ) -> Result<Self> {
        let Some(list) = root.get("model") else {
            return Err(SpecError::new(
                "the spec has no model",
                "add a `[[model]]` table with a line like `kind = \"dqn\"`",
            ));
        };
        let mut models = Vec::new();
        let mut vocabulary = Vocabulary::default();
        let mut size = SpecSize::default();
        for node in list.nonempty_items()? {
            let model = ModelTable::read(node, catalog, defaults, overrides)?;
            if !vocabulary.models.insert(model.name().into()) {
                let title = format!("two models are named `{}`", model.name());
                return Err(model.name_node.error(title, "give this one another `name`"));
            }
            size.add(&model)?;
            vocabulary.params.extend(model.params.keys());
            models.push(model);
        }
        Ok(Self { models, vocabulary })
    }

    /// Expands each model's sweep, and reads its exclusions and searches.
    pub fn expand(&self, target: Option<&Target>) -> Result<ExpandedModels> {
        let mut expanded = ExpandedModels::default();
        for ExpandedModel { plan, grid } in self.expand_sweeps()? {
            expanded.plans.push(plan);
            expanded.grids.push(grid);
        }
        self.check_declared_units(&expanded.plans)?;
        for (model, grid) in self.models.iter().zip(&mut expanded.grids) {
            grid.exclusions = self.vocabulary.read_each(&model.exclusions)?;
            if let Some(search) = &model.search {
                search.check_has_target(target)?;
                grid.search_scopes = search.read_scopes(&self.vocabulary)?;
            }
        }
        Ok(expanded)
    }

    /// Ensembles are made of the other models, so those are expanded first. The result is in the
    /// spec's order.
    fn expand_sweeps(&self) -> Result<Vec<ExpandedModel>> {
        let mut by_position = BTreeMap::new();
        let mut candidates = Vec::new();
        for (position, model) in self.models.iter().enumerate() {
            if !model.has_members() {
                let expanded = model.expand(&[])?;
                let definitions = expanded.grid.definitions();
                candidates.push(Candidate { name: model.name(), definitions });
                by_position.insert(position, expanded);
            }
        }
        for (position, model) in self.models.iter().enumerate() {
            if model.has_members() {
                by_position.insert(position, model.expand(&candidates)?);
            }
        }
        Ok(by_position.into_values().collect())
    }

    /// A threshold names a metric for all models at once, so one name cannot have two units.
    fn check_declared_units(&self, plans: &[ModelPlan]) -> Result<()> {
        let mut units = HashMap::new();
        for (model, plan) in self.models.iter().zip(plans) {
            for (metric, unit) in &plan.declared {
                let first_unit = *units.entry(metric).or_insert(unit);
                if unit != first_unit {
                    return Err(model.name_node.error(
                        format!("two models declare `{metric}` in different units"),
                        "give this one's metric another name",
                    ));
                }
            }
        }
        Ok(())
    }

    /// Each `exclude`, and each `where` of a search, has to match a case. For one that comes from
    /// `[defaults]`, a match in any model that inherits it is enough.
    pub fn check_selectors_match(&self, grids: &[Grid]) -> Result<()> {
        // A table from `[defaults]` has the same span in every model, so its span identifies it.
        let mut matched_spans = HashSet::new();
        let mut unmatched = Vec::new();
        for (model, grid) in self.models.iter().zip(grids) {
            let selectors = written_selectors(model, grid);
            if selectors.is_empty() {
                continue;
            }
            let cases = cases_of_all_devices(grid);
            for WrittenSelector { node, selector } in selectors {
                if cases.iter().any(|case| selector.matches(case)) {
                    matched_spans.insert(node.span());
                } else {
                    unmatched.push((node, grid));
                }
            }
        }
        for (node, grid) in unmatched {
            if !matched_spans.contains(&node.span()) {
                return Err(self.vocabulary.no_match_error(node, &cases_of_all_devices(grid)));
            }
        }
        Ok(())
    }

    /// The exclusions have to leave a case on at least one device.
    pub fn check_some_case_remains(&self, grids: &[Grid]) -> Result<()> {
        for &device in DeviceKind::ALL {
            if grids.iter().any(|grid| grid.cases(device).next().is_some()) {
                return Ok(());
            }
        }
        let first_model = &self.models[0];
        let node = first_model.exclude_node.unwrap_or(first_model.name_node);
        Err(node.error("the spec has no case", "`exclude` removes them all, on every device"))
    }
}

/// The totals of the models that have been read so far.
#[derive(Default)]
struct SpecSize {
    cases: u64,
    param_bytes: u64,
}

impl SpecSize {
    /// Fails if this model takes a total over its limit.
    fn add(&mut self, model: &ModelTable) -> Result<()> {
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
            let title = "the experiment is over the limit of 64 MiB of params";
            let hint = "each point of a sweep has a copy of the model's params; \
                        shorten those, or the sweep";
            return Err(model.name_node.error(title, hint));
        }
        Ok(())
    }
}

/// The model's `exclude` tables and its search's `where` tables.
fn written_selectors<'a>(model: &ModelTable<'a>, grid: &'a Grid) -> Vec<WrittenSelector<'a>> {
    let mut selectors = WrittenSelector::list(&model.exclusions, &grid.exclusions);
    if let Some(search) = &model.search
        && let Some(scope) = search.scope
    {
        selectors.extend(WrittenSelector::list(&scope.items(), &grid.search_scopes));
    }
    selectors
}

/// The grid's cases on every device, including those that it excludes.
fn cases_of_all_devices(grid: &Grid) -> Vec<Case> {
    DeviceKind::ALL.iter().flat_map(|&device| grid.cases_before_exclusions(device)).collect()
}
