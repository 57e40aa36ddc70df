//! Finds the cases that a selector matches, without testing every case.
//!
//! A spec can have thousands of cases and thousands of selectors, each of which is about a few.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use serde_json::Value;

use super::case::{Case, DeviceKind, canonical};
use super::named::Named;
use super::selector::Selector;

/// Some cases, indexed by each key that a selector has asked about.
pub struct CaseIndex<'a> {
    cases: Vec<&'a Case>,
    columns: RefCell<HashMap<String, Rc<Column>>>,
}

/// The cases, grouped by their value for one key. A case that lacks the key is in no group.
#[derive(Default)]
struct Column {
    /// The positions of each group's cases.
    groups: Vec<Vec<usize>>,
    group_of_value: HashMap<Value, usize>,
    group_of_case: Vec<Option<usize>>,
}

/// What one key of a selector accepts.
struct Condition {
    column: Rc<Column>,
    groups: HashSet<usize>,
    /// How many cases those groups have together.
    case_count: usize,
}

/// A selector that has been looked up in an index. Positions are those of the index's cases.
pub struct Query {
    /// The one that accepts the fewest cases comes first.
    conditions: Vec<Condition>,
    total_cases: usize,
}

impl<'a> CaseIndex<'a> {
    pub fn new(cases: impl IntoIterator<Item = &'a Case>) -> Self {
        Self { cases: cases.into_iter().collect(), columns: RefCell::default() }
    }

    pub fn cases(&self) -> &[&'a Case] {
        &self.cases
    }

    /// Looks up the cases that [`Selector::matches`] accepts.
    pub fn query(&self, selector: &Selector) -> Query {
        let mut conditions = Vec::new();
        for (key, values) in accepted_values(selector) {
            if !values.is_empty() {
                conditions.push(Condition::new(self.column(key), &values));
            }
        }
        conditions.sort_by_key(|condition| condition.case_count);
        Query { conditions, total_cases: self.cases.len() }
    }

    /// The positions of the cases that match `selector` and none of `exceptions`, in order.
    pub fn select<'s>(
        &self,
        selector: &Selector,
        exceptions: impl IntoIterator<Item = &'s Selector>,
    ) -> BTreeSet<usize> {
        let mut selected: BTreeSet<usize> = self.query(selector).positions().collect();
        for exception in exceptions {
            self.query(exception).remove_from(&mut selected);
        }
        selected
    }

    fn column(&self, key: &str) -> Rc<Column> {
        let mut columns = self.columns.borrow_mut();
        let build = || Rc::new(Column::new(key, &self.cases));
        columns.entry(key.into()).or_insert_with(build).clone()
    }
}

impl Column {
    fn new(key: &str, cases: &[&Case]) -> Self {
        let mut column = Self::default();
        for (position, case) in cases.iter().enumerate() {
            let group = value_of(case, key).map(|value| column.add(value, position));
            column.group_of_case.push(group);
        }
        column
    }

    /// Puts a case in the group of its value, and gives that group.
    fn add(&mut self, value: Value, position: usize) -> usize {
        let group = *self.group_of_value.entry(value).or_insert(self.groups.len());
        if group == self.groups.len() {
            self.groups.push(Vec::new());
        }
        self.groups[group].push(position);
        group
    }
}

impl Condition {
    fn new(column: Rc<Column>, values: &[Value]) -> Self {
        let groups: HashSet<usize> =
            values.iter().filter_map(|value| column.group_of_value.get(value).copied()).collect();
        let case_count = groups.iter().map(|&group| column.groups[group].len()).sum();
        Self { column, groups, case_count }
    }

    fn accepts(&self, position: usize) -> bool {
        self.column.group_of_case[position].is_some_and(|group| self.groups.contains(&group))
    }

    fn positions(&self) -> impl Iterator<Item = usize> {
        self.groups.iter().flat_map(|&group| self.column.groups[group].iter().copied())
    }
}

impl Query {
    /// The positions of the matching cases, in no particular order.
    pub fn positions(&self) -> Box<dyn Iterator<Item = usize> + '_> {
        match self.conditions.first() {
            Some(narrowest) => Box::new(narrowest.positions().filter(|&at| self.matches(at))),
            None => Box::new(0..self.total_cases),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.positions().next().is_none()
    }

    /// Takes the matching cases out of `positions`, by going through the shorter of the two lists.
    pub fn remove_from(&self, positions: &mut BTreeSet<usize>) {
        let narrowest = self.conditions.first();
        if narrowest.is_some_and(|condition| condition.case_count < positions.len()) {
            for position in self.positions() {
                positions.remove(&position);
            }
        } else {
            positions.retain(|&position| !self.matches(position));
        }
    }

    fn matches(&self, position: usize) -> bool {
        self.conditions.iter().all(|condition| condition.accepts(position))
    }
}

/// A case's value for a key of a selector.
fn value_of(case: &Case, key: &str) -> Option<Value> {
    match key {
        "model" => Some(case.model().into()),
        "precision" => Some(case.precision.name().into()),
        "mode" => Some(case.mode.name().into()),
        "batch_size" => case.batch_size.map(Value::from),
        "device" => Some(case.device.name().into()),
        param => case.definition.params.get(param).map(canonical),
    }
}

/// Each key of a selector, with its alternatives in the form that [`value_of`] gives.
fn accepted_values(selector: &Selector) -> Vec<(&str, Vec<Value>)> {
    let mut devices = DeviceKind::ALL.to_vec();
    devices.retain(|&device| selector.device.iter().any(|named| named.covers(device)));
    let mut keys = vec![
        ("model", selector.model.iter().map(|model| model.as_str().into()).collect()),
        ("precision", names(&selector.precision)),
        ("mode", names(&selector.mode)),
        ("batch_size", selector.batch_size.iter().map(|&size| size.into()).collect()),
        ("device", names(&devices)),
    ];
    for (param, values) in &selector.params {
        keys.push((param, values.iter().map(canonical).collect()));
    }
    keys
}

fn names(variants: &[impl Named]) -> Vec<Value> {
    variants.iter().map(|variant| variant.name().into()).collect()
}
