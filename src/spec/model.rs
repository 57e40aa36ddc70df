//! A `[[model]]` table, and the grid of cases that it stands for.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use super::error::{Result, SpecError};
use super::members::{self, Candidates};
use super::node::{Node, Table};
use super::options::Override;
use super::settings;
use super::sweep::{self, Recipe, Setting, Sweep};
use crate::domain::case::{Case, Definition, DeviceKind, MAX_BATCH_SIZE, Mode, Precision};
use crate::domain::catalog::KindInfo;
use crate::domain::declared;
use crate::domain::experiment::ModelPlan;
use crate::domain::measure::Measure;
use crate::domain::named::Named;
use crate::domain::selector::Selector;

/// The keys that `[defaults]` can set for every model.
pub const SHARED_KEYS: [&str; 6] =
    ["modes", "precisions", "batch_sizes", "exclude", "max_batch", "device"];
pub const OWN_KEYS: [&str; 6] = ["name", "kind", "params", "sweep", "measure", declared::KEY];
const SEARCH_UP_TO: u64 = 65_536;

/// What the rest of the spec gives each model.
pub struct Surroundings<'a> {
    pub catalog: &'a [KindInfo],
    pub defaults: Option<Table<'a>>,
    pub measure: Option<Node<'a>>,
    pub overrides: &'a [Override],
}

/// A model that has been read but not expanded, so that its cases can be counted first.
pub struct Draft<'a> {
    pub name: Node<'a>,
    pub exclude: Option<Node<'a>>,
    pub search: Option<Search<'a>>,
    pub members: Option<Node<'a>>,
    pub recipe: Recipe<'a>,
    /// The model's own key, not that of `[defaults]`.
    precisions: Option<Node<'a>>,
    measure: Measure,
    grid: Grid,
}

/// A `max_batch` key that is not `false`.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub node: Node<'a>,
    /// Its `where`.
    pub scope: Option<Node<'a>>,
    up_to: u64,
}

impl<'a> Search<'a> {
    fn read(node: Node<'a>) -> Result<Option<Self>> {
        let plain = Self { node, scope: None, up_to: SEARCH_UP_TO };
        if !node.is_table() {
            return Ok(node
                .json()?
                .as_bool()
                .ok_or_else(|| node.expected("true, false or a table"))?
                .then_some(plain));
        }
        let table = node.table(&["up_to", "where"])?;
        let up_to =
            table.read("up_to", |node| node.whole(1..=MAX_BATCH_SIZE))?.unwrap_or(SEARCH_UP_TO);
        Ok(Some(Self { scope: table.get("where"), up_to, ..plain }))
    }
}

#[derive(Clone)]
pub struct Grid {
    pub definitions: Vec<Arc<Definition>>,
    /// For each definition, whether its only precision is `native`.
    native: Vec<bool>,
    modes: Vec<Mode>,
    precisions: Vec<Precision>,
    batch_sizes: Vec<u64>,
    pub pin: Option<DeviceKind>,
    pub exclude: Vec<Selector>,
    /// A search is added to each series that any of these matches.
    pub searches: Vec<Selector>,
}

impl<'a> Draft<'a> {
    pub fn read(node: Node<'a>, around: &Surroundings<'a>) -> Result<Self> {
        let table = node
            .table(&[&OWN_KEYS[..], &SHARED_KEYS].concat())
            .map_err(|error| misplaced_param(node, around, error))?;
        let kind_node = table.require("kind", "\"dqn\"")?;
        let kind = find_kind(kind_node, around.catalog)?;
        let name = table.get("name").unwrap_or(kind_node);
        let model = name.label()?;
        let applies = |key: &str| !kind.traits.has_members || key == "device";
        if let Some(stray) = SHARED_KEYS
            .iter()
            .filter(|key| !applies(key))
            .find_map(|key| table.get(key))
            .filter(|node| node.key != "exclude")
        {
            let hint =
                "it is one inference case, and each member has its own precision and batch size";
            return Err(SpecError::new(format!("an ensemble takes no `{}`", stray.key), hint)
                .at(stray.key_span()));
        }
        let shared =
            |key| table.get(key).or_else(|| around.defaults.filter(|_| applies(key))?.get(key));
        let grid = Grid::read(shared)?;
        let mut members = None;
        if kind.traits.has_members {
            let params = table.require("params", "{ members = [{ model = \"dqn\" }] }")?;
            members = Some(params.open_table()?.require(members::KEY, "[{ model = \"dqn\" }]")?);
        }
        let overrides = around.overrides.iter().filter(|set| set.model == model);
        let mut params =
            table.read("params", |node| sweep::settings(kind, node))?.unwrap_or_default();
        if let Some(metrics) = table.get(declared::KEY) {
            if !kind.traits.accepts_any_param {
                let hint = "only a `command` or a `crate` declares its own; a `[[threshold]]` names any other";
                return Err(SpecError::new(
                    format!("a {} model takes no `metrics`", kind.name),
                    hint,
                )
                .at(metrics.key_span()));
            }
            params.push(Setting::read(kind, metrics)?);
        }
        let mut measure = if kind.traits.runs_once { Measure::once() } else { Measure::default() };
        for node in around.measure.into_iter().chain(table.get("measure")) {
            measure = settings::measure(node, &measure)?;
        }
        Ok(Self {
            name,
            precisions: table.get("precisions"),
            exclude: shared("exclude"),
            search: shared("max_batch").map(Search::read).transpose()?.flatten(),
            members,
            recipe: Recipe {
                model,
                span: table.get("params").or(table.get("sweep")).unwrap_or(name).span(),
                kind,
                params,
                sweep: table.read("sweep", |node| Sweep::read(kind, node))?.unwrap_or_default(),
                overrides: overrides
                    .map(|set| Setting::new(kind, &set.param, set.value.clone()))
                    .collect::<Result<_>>()?,
            },
            measure,
            grid,
        })
    }

    /// The number of cases, before exclusions.
    pub fn size(&self) -> u64 {
        let per_point = self.grid.modes.len()
            * self.grid.precisions.len()
            * (self.grid.batch_sizes.len() + usize::from(self.search.is_some()));
        self.recipe.sweep.size().saturating_mul(per_point as u64)
    }

    pub fn expand(&self, candidates: &Candidates) -> Result<(ModelPlan, Grid)> {
        let members = self.members.map(|node| members::resolve(node, candidates)).transpose()?;
        let mut grid = self.grid.clone();
        let mut swept = BTreeSet::new();
        let (mut metrics, mut declared) =
            (BTreeMap::<Mode, BTreeSet<String>>::new(), BTreeMap::new());
        self.recipe.expand(members, |definition, capabilities| {
            swept.extend(definition.swept.iter().cloned());
            grid.definitions.push(definition);
            grid.native.push(capabilities.is_native);
            declared
                .extend(capabilities.declared.iter().map(|(name, own)| (name.clone(), own.unit())));
            for (mode, given) in capabilities.metrics {
                let names = given
                    .iter()
                    .map(ToString::to_string)
                    .chain(capabilities.declared.keys().cloned());
                metrics.entry(mode).or_default().extend(names);
            }
        })?;
        if !grid.native.contains(&false) {
            if let Some(node) = self.precisions.filter(|_| grid.precisions != [Precision::Native]) {
                let hint = "it comes in one format, so its precision is `native`; leave this out";
                return Err(node
                    .error(format!("`{}` cannot change its precision", self.recipe.model), hint));
            }
            grid.precisions = vec![Precision::Native];
        }
        let plan = ModelPlan {
            name: self.recipe.model.into(),
            kind: self.recipe.kind.name.into(),
            precisions: grid.precisions.clone(),
            swept: swept.into_iter().collect(),
            measure: self.measure.clone(),
            search_up_to: self.search.map(|search| search.up_to),
            metrics: metrics
                .into_iter()
                .map(|(mode, names)| (mode, Vec::from_iter(names)))
                .collect(),
            declared,
        };
        Ok((plan, grid))
    }
}

fn find_kind<'a>(node: Node, catalog: &'a [KindInfo]) -> Result<&'a KindInfo> {
    let name = node.text()?;
    let unknown =
        || SpecError::unknown("kind", name, catalog.iter().map(|kind| kind.name)).at(node.span());
    catalog.iter().find(|kind| kind.name.eq_ignore_ascii_case(name.trim())).ok_or_else(unknown)
}

/// Gives a better hint where the unknown key is one of the kind's params.
fn misplaced_param(node: Node, around: &Surroundings, error: SpecError) -> SpecError {
    let hint = || {
        let table = node.open_table().ok()?;
        let stray = table.entries().find(|entry| Some(entry.key_span()) == error.span)?;
        let kind = find_kind(table.get("kind")?, around.catalog).ok()?;
        kind.properties
            .get(stray.key)
            .map(|_| format!("a param goes in `params = {{ {} = ... }}`", stray.key))
    };
    SpecError { hint: hint().unwrap_or(error.hint.clone()), ..error }
}

impl Grid {
    /// Reads the [`SHARED_KEYS`], but for `exclude` and `max_batch`, which need the whole spec's names.
    pub fn read<'a>(get: impl Fn(&'static str) -> Option<Node<'a>>) -> Result<Self> {
        fn names<T: Named + Eq + Hash>(node: Option<Node>, default: T) -> Result<Vec<T>> {
            node.map_or(Ok(vec![default]), |node| distinct(node, Node::named))
        }
        Ok(Self {
            definitions: Vec::new(),
            native: Vec::new(),
            modes: names(get("modes"), Mode::Inference)?,
            precisions: names(get("precisions"), Precision::F32)?,
            batch_sizes: get("batch_sizes").map_or(Ok(vec![1]), batch_sizes)?,
            pin: get("device").map(Node::named).transpose()?,
            exclude: Vec::new(),
            searches: Vec::new(),
        })
    }

    /// Every combination, for a run on `device`.
    pub fn before_exclusions(&self, device: DeviceKind) -> impl Iterator<Item = Case> {
        let device = self.pin.filter(|pin| !pin.covers(device)).unwrap_or(device);
        self.definitions.iter().zip(&self.native).flat_map(move |(definition, &is_native)| {
            let precisions = if is_native { &[Precision::Native][..] } else { &self.precisions };
            self.modes.iter().flat_map(move |&mode| {
                precisions.iter().flat_map(move |&precision| {
                    let case = move |batch_size| Case {
                        definition: definition.clone(),
                        precision,
                        mode,
                        batch_size,
                        device,
                    };
                    let search = Some(case(None))
                        .filter(|search| self.searches.iter().any(|scope| scope.matches(search)));
                    self.batch_sizes.iter().map(move |&size| case(Some(size))).chain(search)
                })
            })
        })
    }

    pub fn cases(&self, device: DeviceKind) -> impl Iterator<Item = Case> {
        self.before_exclusions(device)
            .filter(|case| !self.exclude.iter().any(|exclude| exclude.matches(case)))
    }
}

fn distinct<'a, T: Copy + Eq + Hash>(
    node: Node<'a>,
    read: impl Fn(Node<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut values = node.some_items()?.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let mut seen = HashSet::new();
    values.retain(|value| seen.insert(*value));
    Ok(values)
}

fn batch_sizes(node: Node) -> Result<Vec<u64>> {
    if !node.is_table() {
        return distinct(node, |item| item.whole(1..=MAX_BATCH_SIZE));
    }
    let range = node.table(&["from", "to", "times"])?;
    let from = range.read("from", |node| node.whole(1..=MAX_BATCH_SIZE))?.unwrap_or(1);
    let to = range.require("to", "512")?.whole(from..=MAX_BATCH_SIZE)?;
    let times = range.read("times", |node| node.whole(2..=MAX_BATCH_SIZE))?.unwrap_or(2);
    Ok(std::iter::successors(Some(from), |size| size.checked_mul(times))
        .take_while(|&size| size <= to)
        .collect())
}
