//! A `[[threshold]]` table: reading it, and checking it against the spec's cases.

use std::collections::HashSet;

use super::error::{Result, SpecError};
use super::node::{Node, Table};
use super::selector::Vocabulary;
use crate::domain::case::{Case, show};
use crate::domain::experiment::Experiment;
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::threshold::{Level, Quantifier, Quantity, Threshold};
use crate::domain::twins::Twins;
use crate::domain::units::Unit;

const KEYS: [&str; 7] = ["name", "where", "except", "versus", "metric", "level", "cases"];
const BOUNDS: [(Quantity, [&str; 2]); 3] = [
    (Quantity::Value, ["min", "max"]),
    (Quantity::Saving, ["min_saving", "max_saving"]),
    (Quantity::Ratio, ["min_ratio", "max_ratio"]),
];

pub fn read(node: Node, vocabulary: &Vocabulary, experiment: &Experiment) -> Result<Threshold> {
    let table = node.table(&[&KEYS[..], &BOUNDS[0].1, &BOUNDS[1].1, &BOUNDS[2].1].concat())?;
    let named = table.require("metric", "\"peak_memory\"")?;
    let (metric, own_unit) = find_metric(named.text()?, experiment.declared())
        .map_err(|error| error.at(named.span()))?;
    let (quantity, [min_key, max_key]) = quantity(table)?;
    let unit = match quantity {
        Quantity::Value => own_unit,
        Quantity::Ratio => Unit::Ratio,
        Quantity::Saving => Unit::Fraction,
    };
    let bound = |node: Node| match (quantity, &unit, node.json()?.as_f64()) {
        // A share is stored as a plain fraction, so it may be written as one.
        (Quantity::Value, Unit::Fraction, Some(share @ 0.0..=1.0)) => Ok(share),
        _ => node.signed_quantity(&unit),
    };
    let (min, max) = (table.read(min_key, bound)?, table.read(max_key, bound)?);
    if min.zip(max).is_some_and(|(min, max)| min > max) {
        let culprit = table.get(min_key).unwrap_or(node);
        return Err(
            culprit.error(format!("`{min_key}` is above `{max_key}`"), "no value could pass")
        );
    }
    let except = table.get("except").map(Node::items).unwrap_or_default();
    let mut threshold = Threshold {
        name: String::new(),
        selector: table.read("where", |node| vocabulary.read(node))?.unwrap_or_default(),
        except: except.into_iter().map(|node| vocabulary.read(node)).collect::<Result<_>>()?,
        versus: table.read("versus", |node| vocabulary.read_single(node))?,
        versus_text: table.read("versus", in_words)?,
        metric: metric.clone(),
        quantity,
        unit,
        min,
        max,
        level: table.read("level", Node::named)?.unwrap_or(Level::Error),
        cases: table.read("cases", Node::named)?.unwrap_or(Quantifier::All),
        planned: 0,
    };
    threshold.name = match (table.read("name", Node::label)?, table.read("where", in_words)?) {
        (Some(name), _) => name.into(),
        (None, Some(scope)) => format!("{metric} {} where {scope}", threshold.expectation()),
        (None, None) => format!("{metric} {}", threshold.expectation()),
    };
    Ok(threshold)
}

/// The name and unit of a metric that is built in, or is among those `declared`.
pub fn find_metric<'a>(
    name: &str,
    declared: impl Iterator<Item = (&'a str, &'a Unit)> + Clone,
) -> Result<(String, Unit)> {
    let own = || declared.clone().find(|(own, _)| own.eq_ignore_ascii_case(name.trim()));
    let names =
        || declared.clone().map(|(name, _)| name).chain(Metric::names().map(|name| name as &str));
    Metric::parse(name)
        .map(|metric| (metric.name().into(), metric.unit()))
        .or_else(|| own().map(|(name, unit)| (name.into(), unit.clone())))
        .ok_or_else(|| SpecError::unknown("metric", name, names()))
}

/// Which pair of bounds the table uses.
fn quantity(table: Table) -> Result<(Quantity, [&'static str; 2])> {
    let versus = table.get("versus");
    let first_used = |&(quantity, keys): &(Quantity, [&'static str; 2])| {
        Some((quantity, keys, keys.iter().find_map(|key| table.get(key))?))
    };
    let mut used = BOUNDS.iter().filter_map(first_used);
    let Some((quantity, keys, node)) = used.next() else {
        let keys = if versus.is_some() {
            "`min_saving`, `max_saving`, `min_ratio` or `max_ratio`"
        } else {
            "`min` or `max`"
        };
        return Err(table.node.error("this threshold has no bound", format!("add {keys}")));
    };
    let at_key = |node: Node, title: String, hint: &str| {
        Err(SpecError::new(title, hint).at(node.key_span()))
    };
    match (used.next(), quantity, versus) {
        (Some((.., other)), ..) => at_key(
            other,
            format!("`{}` cannot go with `{}`", other.key, node.key),
            "give it a threshold of its own",
        ),
        (_, Quantity::Value, Some(_)) => at_key(
            node,
            format!("`{}` cannot go with `versus`", node.key),
            "bound a ratio or a saving, as in `max_ratio`",
        ),
        (_, Quantity::Ratio | Quantity::Saving, None) => at_key(
            node,
            format!("`{}` needs a twin to compare with", node.key),
            "add `versus = { precision = \"f32\" }`",
        ),
        _ => Ok((quantity, keys)),
    }
}

fn in_words(node: Node) -> Result<String> {
    let word = |entry: Node| Ok(format!("{} {}", entry.key, show(&entry.json()?)));
    Ok(node.open_table()?.entries().map(word).collect::<Result<Vec<_>>>()?.join(", "))
}

/// Refuses a threshold that could never be judged. `cases` are those of all devices together.
pub fn check(
    node: Node,
    threshold: &Threshold,
    experiment: &Experiment,
    vocabulary: &Vocabulary,
    cases: &[Case],
) -> Result<()> {
    let table = node.open_table()?;
    let excepts =
        table.get("except").map(Node::items).unwrap_or_default().into_iter().zip(&threshold.except);
    let versus = table.get("versus").zip(threshold.versus.as_ref());
    for (node, selector) in
        table.get("where").zip(Some(&threshold.selector)).into_iter().chain(excepts).chain(versus)
    {
        if !cases.iter().any(|case| selector.matches(case)) {
            return Err(vocabulary.no_match(node, cases));
        }
    }
    if let Some(device) = versus.and_then(|(node, _)| node.open_table().ok()?.get("device")) {
        let hint = "pin a second model with `device = \"cpu\"`, and name that model here";
        return Err(device.error("a model runs on one device in a run", hint));
    }
    let mut selected = cases.iter().filter(|case| experiment.selects(threshold, case)).peekable();
    if selected.peek().is_none() {
        let gives = |case: &Case| {
            threshold.selector.matches(case) && experiment.can_give(case, &threshold.metric)
        };
        let (culprit, hint) = match cases.iter().any(gives) {
            false => (
                table.get("metric"),
                "no case that it matches can give this metric; some need training, `max_batch`, `train_steps` or a `text`",
            ),
            true => (
                table.get("except").or(table.get("versus")),
                "this leaves none of the cases that `where` matches",
            ),
        };
        return Err(culprit.unwrap_or(node).error("this threshold selects no case", hint));
    }
    let Some((node, versus)) = versus else { return Ok(()) };
    let mut seen = HashSet::new();
    let distinct: Vec<&Case> =
        cases.iter().filter(|case| versus.matches(case) && seen.insert(case.key())).collect();
    let mut twins = Twins::new(experiment, versus, distinct.iter().copied());
    selected.try_for_each(|case| match twins.of(case) {
        [_] => Ok(()),
        [] => Err(node.error(
            format!("`{case}` has no twin"),
            "add the case that it is compared with, or narrow `where`",
        )),
        [first, second, ..] => {
            let hint = format!(
                "`{}` and `{}` both fit; name what tells them apart",
                distinct[*first], distinct[*second]
            );
            Err(node.error(format!("`{case}` has more than one twin"), hint))
        }
    })
}
