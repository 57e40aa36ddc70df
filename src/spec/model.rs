//! A `[[model]]` table, and the grid of cases that it stands for.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use super::error::{Result, SpecError};
use super::node::{Node, Table};
use super::options::Override;
use super::settings;
use super::sweep::{self, Recipe, Setting, Sweep};
use crate::domain::case::{Case, Definition, DeviceKind, Mode, Precision};
use crate::domain::catalog::KindInfo;
use crate::domain::experiment::ModelPlan;
use crate::domain::measure::Measure;
use crate::domain::named::Named;
use crate::domain::selector::Selector;

/// The keys that `[defaults]` can set for every model.
pub const SHARED_KEYS: [&str; 5] = ["modes", "precisions", "batch_sizes", "exclude", "device"];
const OWN_KEYS: [&str; 5] = ["name", "kind", "params", "sweep", "measure"];
pub const MAX_BATCH_SIZE: u64 = 1 << 32;

/// What the rest of the spec gives each model.
pub struct Surroundings<'a> {
    pub catalog: &'a [KindInfo],
    pub defaults: Option<Table<'a>>,
    pub measure: &'a Measure,
    pub overrides: &'a [Override],
}

/// A model that has been read but not expanded, so that its cases can be counted first.
pub struct Draft<'a> {
    pub name: Node<'a>,
    pub exclude: Option<Node<'a>>,
    pub recipe: Recipe<'a>,
    measure: Measure,
    grid: Grid,
}

#[derive(Clone)]
pub struct Grid {
    definitions: Vec<Arc<Definition>>,
    modes: Vec<Mode>,
    precisions: Vec<Precision>,
    batch_sizes: Vec<u64>,
    pub pin: Option<DeviceKind>,
    pub exclude: Vec<Selector>,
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
        let shared = |key| table.get(key).or_else(|| around.defaults?.get(key));
        let overrides = around.overrides.iter().filter(|set| set.model == model);
        Ok(Self {
            name,
            exclude: shared("exclude"),
            recipe: Recipe {
                model,
                span: table.get("params").or(table.get("sweep")).unwrap_or(name).span(),
                kind,
                params: table
                    .read("params", |node| sweep::settings(kind, node))?
                    .unwrap_or_default(),
                sweep: table.read("sweep", |node| Sweep::read(kind, node))?.unwrap_or_default(),
                overrides: overrides
                    .map(|set| Setting::new(kind, &set.param, set.value.clone()))
                    .collect::<Result<_>>()?,
            },
            measure: table
                .read("measure", |node| settings::measure(node, around.measure))?
                .unwrap_or(around.measure.clone()),
            grid: Grid::read(shared)?,
        })
    }

    /// The number of cases, before exclusions.
    pub fn size(&self) -> u64 {
        let per_point =
            self.grid.modes.len() * self.grid.precisions.len() * self.grid.batch_sizes.len();
        self.recipe.sweep.size().saturating_mul(per_point as u64)
    }

    pub fn expand(&self) -> Result<(ModelPlan, Grid)> {
        let mut grid = self.grid.clone();
        let mut swept = BTreeSet::new();
        let mut metrics: BTreeMap<Mode, BTreeSet<_>> = BTreeMap::new();
        self.recipe.expand(|definition, abilities| {
            swept.extend(definition.swept.iter().cloned());
            grid.definitions.push(definition);
            for (mode, given) in abilities.metrics {
                metrics.entry(mode).or_default().extend(given);
            }
        })?;
        let names = |(mode, metrics): (Mode, BTreeSet<_>)| {
            (mode, metrics.iter().map(ToString::to_string).collect())
        };
        let plan = ModelPlan {
            name: self.recipe.model.into(),
            kind: self.recipe.kind.name.into(),
            precisions: grid.precisions.clone(),
            swept: swept.into_iter().collect(),
            measure: self.measure.clone(),
            metrics: metrics.into_iter().map(names).collect(),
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
    /// Reads the [`SHARED_KEYS`], but for `exclude`, which needs the whole spec's names.
    pub fn read<'a>(get: impl Fn(&'static str) -> Option<Node<'a>>) -> Result<Self> {
        fn names<T: Named + Eq + Hash>(node: Option<Node>, default: T) -> Result<Vec<T>> {
            node.map_or(Ok(vec![default]), |node| distinct(node, Node::named))
        }
        Ok(Self {
            definitions: Vec::new(),
            modes: names(get("modes"), Mode::Inference)?,
            precisions: names(get("precisions"), Precision::F32)?,
            batch_sizes: get("batch_sizes").map_or(Ok(vec![1]), batch_sizes)?,
            pin: get("device").map(Node::named).transpose()?,
            exclude: Vec::new(),
        })
    }

    /// Every combination, for a run on `device`.
    pub fn before_exclusions(&self, device: DeviceKind) -> impl Iterator<Item = Case> {
        let device = self.pin.filter(|pin| !pin.covers(device)).unwrap_or(device);
        self.definitions.iter().flat_map(move |definition| {
            self.modes.iter().flat_map(move |&mode| {
                self.precisions.iter().flat_map(move |&precision| {
                    self.batch_sizes.iter().map(move |&size| Case {
                        definition: definition.clone(),
                        precision,
                        mode,
                        batch_size: Some(size),
                        device,
                    })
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
