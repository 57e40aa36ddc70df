//! From TOML to a validated experiment and its cases.

mod error;
mod members;
mod model;
mod node;
pub mod options;
mod schema;
mod selector;
mod settings;
pub mod source;
mod sweep;
#[cfg(test)]
mod tests;
mod threshold;

use std::collections::{HashMap, HashSet};

use self::error::Result;
pub use self::error::SpecError;
use self::model::{Draft, Grid, SHARED_KEYS, Surroundings};
use self::node::{Node, Table};
use self::options::Override;
pub use self::schema::schema;
pub use self::selector::Vocabulary;
pub use self::settings::preset;
pub use self::threshold::find_metric;
use crate::domain::case::{Case, DeviceKind};
use crate::domain::catalog::KindInfo;
use crate::domain::experiment::Experiment;
use crate::domain::named::Named;
use crate::domain::preset::Preset;
use crate::domain::selector::Selector;
use crate::domain::target::Target;

const KEYS: [&str; 8] =
    ["name", "target", "measure", "defaults", "model", "threshold", "diff", "slurm"];
const MAX_CASES: u64 = 100_000;
const MAX_PARAM_BYTES: u64 = 64 << 20;

pub struct Spec {
    pub experiment: Experiment,
    /// What `--slurm` adds to `sbatch`'s arguments.
    pub slurm_arguments: Vec<String>,
    grids: Vec<Grid>,
}

/// What a run on one device will do.
pub struct Plan {
    pub experiment: Experiment,
    pub cases: Vec<Case>,
    /// What `--only` let through.
    pub filter: Selector,
}

impl Spec {
    /// `overrides` are the `--set` arguments. The spec has to be valid without them, and its
    /// thresholds are not checked again with them: one that then selects nothing is skipped.
    pub fn parse(
        text: &str,
        default_name: &str,
        catalog: &[KindInfo],
        overrides: &[String],
    ) -> Result<Self> {
        let tree = source::parse(text)?;
        let root = Node::root(&tree).table(&KEYS)?;
        let measure = root.get("measure");
        let defaults = root.read("defaults", |node| node.table(&SHARED_KEYS))?;
        Grid::read(|key| defaults?.get(key))?;
        let around = Surroundings { catalog, defaults, measure, overrides: &[] };
        let mut spec = Self {
            experiment: Experiment {
                name: root.read("name", experiment_name)?.unwrap_or(default_name).into(),
                target: root.read("target", settings::target)?,
                models: Vec::new(),
                thresholds: Vec::new(),
                tolerance: root.read("diff", settings::tolerance)?.unwrap_or_default(),
            },
            slurm_arguments: root.read("slurm", settings::slurm)?.unwrap_or_default(),
            grids: Vec::new(),
        };
        let drafts = drafts(root, &around)?;
        let vocabulary = spec.expand(&drafts)?;
        spec.check_selectors(&drafts, &vocabulary)?;
        if DeviceKind::ALL
            .iter()
            .all(|&device| spec.grids.iter().all(|grid| grid.cases(device).next().is_none()))
        {
            let culprit = drafts[0].exclude.unwrap_or(drafts[0].name);
            return Err(culprit
                .error("the spec has no case", "`exclude` removes them all, on every device"));
        }
        spec.read_thresholds(root, &vocabulary)?;

        if !overrides.is_empty() {
            let overrides = overrides
                .iter()
                .map(|argument| Override::parse(argument))
                .collect::<Result<Vec<_>>>()?;
            overrides.iter().try_for_each(|set| vocabulary.check_model(&set.model))?;
            spec.expand(&self::drafts(root, &Surroundings { overrides: &overrides, ..around })?)?;
        }
        Ok(spec)
    }

    /// The cases of a run on `device`, less those that the `--only` arguments filter out.
    pub fn plan(&self, device: DeviceKind, filters: &[String]) -> Result<Plan> {
        let mut plan = self.whole_plan(device);
        if plan.cases.is_empty() {
            return Err(SpecError::new(
                format!("the spec has no case for the device `{device}`"),
                "`exclude` removes them all",
            ));
        }
        let filter = options::filter(filters, plan.cases.iter())?;
        plan.cases.retain(|case| filter.matches(case));
        Ok(Plan { filter, ..plan })
    }

    /// Every case of a run on `device`, of which there may be none.
    pub fn whole_plan(&self, device: DeviceKind) -> Plan {
        let cases: Vec<Case> = self.grids.iter().flat_map(|grid| grid.cases(device)).collect();
        let mut experiment = self.experiment.clone();
        for threshold in &mut experiment.thresholds {
            threshold.planned =
                cases.iter().filter(|case| self.experiment.selects(threshold, case)).count();
        }
        Plan { experiment, cases, filter: Selector::default() }
    }

    /// Makes the preset the target's card. The limits for safe and tight stay.
    pub fn replace_card(&mut self, preset: &Preset) {
        let card = Target::of_preset(preset);
        let Target { safe, tight, .. } = *self.experiment.target.as_ref().unwrap_or(&card);
        self.experiment.target = Some(Target { safe, tight, ..card });
    }

    /// Whether a model needs a GPU even in a run on the CPU.
    pub fn pins_a_gpu(&self) -> bool {
        self.grids.iter().any(|grid| grid.pin.is_some_and(|pin| pin != DeviceKind::Cpu))
    }

    fn expand(&mut self, drafts: &[Draft]) -> Result<Vocabulary> {
        let vocabulary = Vocabulary {
            models: drafts.iter().map(|draft| draft.recipe.model.into()).collect(),
            params: drafts.iter().flat_map(|draft| draft.recipe.keys().cloned()).collect(),
        };
        // Ensembles are made of the others, which so come first.
        let plain = drafts
            .iter()
            .map(|draft| draft.members.is_none().then(|| draft.expand(&[])).transpose())
            .collect::<Result<Vec<_>>>()?;
        let candidates: Vec<_> =
            plain.iter().flatten().map(|(plan, grid)| (&*plan.name, &*grid.definitions)).collect();
        let expand = |(draft, plain): (&Draft, &Option<_>)| {
            plain.clone().map_or_else(|| draft.expand(&candidates), Ok)
        };
        (self.experiment.models, self.grids) =
            drafts.iter().zip(&plain).map(expand).collect::<Result<_>>()?;
        let mut units = HashMap::new();
        for (draft, model) in drafts.iter().zip(&self.experiment.models) {
            if let Some((name, _)) = model
                .declared
                .iter()
                .find(|(name, unit)| units.entry(*name).or_insert(*unit) != unit)
            {
                let title = format!("two models declare `{name}` in different units");
                return Err(draft.name.error(title, "give this one's metric another name"));
            }
        }
        let selectors = |nodes: Vec<Node>| {
            nodes.into_iter().map(|node| vocabulary.read(node)).collect::<Result<Vec<_>>>()
        };
        for (draft, grid) in drafts.iter().zip(&mut self.grids) {
            grid.exclude = selectors(draft.exclude.map(Node::items).unwrap_or_default())?;
            let Some(search) = draft.search else { continue };
            if self.experiment.target.is_none() {
                return Err(search.node.error(
                    "`max_batch` needs a card to fit",
                    "add a `[target]` with `gpu = \"rtx3050ti\"`",
                ));
            }
            grid.searches = search
                .scope
                .map_or(Ok(vec![Selector::default()]), |scope| selectors(scope.some_items()?))?;
            if let Some(scope) = search
                .scope
                .filter(|_| grid.searches.iter().any(|scope| !scope.batch_size.is_empty()))
            {
                return Err(scope.error(
                    "a search has no batch size to select by",
                    "`up_to` limits the batches that it tries",
                ));
            }
        }
        Ok(vocabulary)
    }

    /// Each `exclude`, and each `where` of a search, has to match a case. One from `[defaults]` has to in
    /// only one of the models that inherit it.
    fn check_selectors(&self, drafts: &[Draft], vocabulary: &Vocabulary) -> Result<()> {
        let everywhere = |grid: &Grid| -> Vec<Case> {
            DeviceKind::ALL.iter().flat_map(|&device| grid.before_exclusions(device)).collect()
        };
        let (mut matched, mut unmatched) = (HashSet::new(), Vec::new());
        for (draft, grid) in drafts.iter().zip(&self.grids) {
            let items = |node: Option<_>| node.map(Node::items).unwrap_or_default().into_iter();
            let scopes = items(draft.search.and_then(|search| search.scope)).zip(&grid.searches);
            let tables: Vec<_> = items(draft.exclude).zip(&grid.exclude).chain(scopes).collect();
            let cases = if tables.is_empty() { Vec::new() } else { everywhere(grid) };
            for (node, selector) in tables {
                if cases.iter().any(|case| selector.matches(case)) {
                    matched.insert(node.span());
                } else {
                    unmatched.push((node, grid));
                }
            }
        }
        match unmatched.into_iter().find(|(node, _)| !matched.contains(&node.span())) {
            Some((node, grid)) => Err(vocabulary.no_match(node, &everywhere(grid))),
            None => Ok(()),
        }
    }

    fn read_thresholds(&mut self, root: Table, vocabulary: &Vocabulary) -> Result<()> {
        let Some(nodes) = root.get("threshold").map(Node::items) else { return Ok(()) };
        let on = |&device| self.grids.iter().flat_map(move |grid| grid.cases(device));
        let cases: Vec<Case> = DeviceKind::ALL.iter().flat_map(on).collect();
        let mut names = HashSet::new();
        for node in nodes {
            let threshold = threshold::read(node, vocabulary, &self.experiment)?;
            threshold::check(node, &threshold, &self.experiment, vocabulary, &cases)?;
            if !names.insert(threshold.name.clone()) {
                let title = format!("two thresholds are named `{}`", threshold.name);
                let culprit = node.open_table()?.get("name").unwrap_or(node);
                return Err(culprit.error(title, "give this one another `name`"));
            }
            self.experiment.thresholds.push(threshold);
        }
        Ok(())
    }
}

fn drafts<'a>(root: Table<'a>, around: &Surroundings<'a>) -> Result<Vec<Draft<'a>>> {
    let no_model = || {
        SpecError::new(
            "the spec has no model",
            "add a `[[model]]` table with a line like `kind = \"dqn\"`",
        )
    };
    let (mut drafts, mut names, mut cases, mut bytes) = (Vec::new(), HashSet::new(), 0u64, 0u64);
    for node in root.get("model").ok_or_else(no_model)?.some_items()? {
        let draft = Draft::read(node, around)?;
        if !names.insert(draft.recipe.model) {
            let title = format!("two models are named `{}`", draft.recipe.model);
            return Err(draft.name.error(title, "give this one another `name`"));
        }
        cases = cases.saturating_add(draft.size());
        if cases > MAX_CASES {
            let hint = format!(
                "this model brings the count to {cases}; split the spec, or shorten its sweeps"
            );
            return Err(draft
                .name
                .error("the experiment is over the limit of 100,000 cases", hint));
        }
        bytes += draft.recipe.bytes();
        if bytes > MAX_PARAM_BYTES {
            let hint = "each point of a sweep has a copy of the model's params; shorten those, or the sweep";
            return Err(draft
                .name
                .error("the experiment is over the limit of 64 MiB of params", hint));
        }
        drafts.push(draft);
    }
    Ok(drafts)
}

fn experiment_name(node: Node<'_>) -> Result<&str> {
    match node.label()? {
        name if name.contains(['/', '\\']) || name.starts_with('.') || name.len() > 200 => {
            Err(node.error(
                "`name` has to work as a file name",
                "keep it short, with no slash and no leading dot",
            ))
        }
        name => Ok(name),
    }
}
