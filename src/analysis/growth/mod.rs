//! Where a case's peak grew, from its explanations on both sides of a diff.

mod lines;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use self::lines::LineMatches;
pub use self::lines::Novelty;
use crate::domain::case::Case;
use crate::domain::explanation::{Activity, Category, Explanation, Frame, without_indices};
use crate::domain::record::Record;

/// New or edited code is listed first if it has at least this share of the growth. What it holds
/// itself may be little, beside what it adds to the backward pass or keeps alive.
const LEADING_SHARE: f64 = 0.02;

pub struct Growth<'a> {
    pub case: &'a Case,
    pub base: Peak,
    pub new: Peak,
    /// Each owner that changed, the likeliest cause first. They add up to the change of the peak.
    pub owners: Vec<ChangedOwner>,
}

#[derive(Clone, Copy)]
pub struct Peak {
    pub bytes: u64,
    pub activity: Option<Activity>,
}

pub struct ChangedOwner {
    pub category: Category,
    /// As the new side has it, unless it was removed. Absent for memory that has only a category.
    pub frame: Option<Frame>,
    pub novelty: Option<Novelty>,
    pub change: i64,
}

/// What is compared: the innermost line of an owner, or else its name.
type Key = (Category, Option<Frame>);

impl<'a> Growth<'a> {
    /// Absent unless both records have an explanation.
    pub fn of(case: &'a Case, base: &Record, new: &Record) -> Option<Self> {
        let base = base.explanation.as_deref()?;
        let new = new.explanation.as_deref()?;
        let peak =
            |side: &Explanation| Peak { bytes: side.total(), activity: side.peak_activity() };
        Some(Self { case, base: peak(base), new: peak(new), owners: changed_owners(base, new) })
    }
}

fn changed_owners(base: &Explanation, new: &Explanation) -> Vec<ChangedOwner> {
    let lines = LineMatches::between(base, new);
    let names = Names::of(base, new);
    let mut changes: BTreeMap<Key, i64> = BTreeMap::new();
    for owner in &base.owners {
        let frame = innermost(base.frames_of(owner)).map(|frame| lines.on_new_side(frame));
        *changes.entry(names.key(owner.category, frame)).or_default() -= owner.bytes as i64;
    }
    let mut held_through_new_callers: BTreeMap<(Key, &Frame), i64> = BTreeMap::new();
    for owner in &new.owners {
        let frame = innermost(new.frames_of(owner)).map(|frame| lines.within_new_side(frame));
        let key = names.key(owner.category, frame);
        *changes.entry(key.clone()).or_default() += owner.bytes as i64;
        let is_new = |frame: &&Frame| lines.novelty(frame) == Some(Novelty::New);
        if let Some(caller) = new.frames_of(owner).filter(is_new).last() {
            *held_through_new_callers.entry((key, caller)).or_default() += owner.bytes as i64;
        }
    }
    // A new line that calls old code answers for what that allocates, if it is all growth.
    for ((key, caller), bytes) in held_through_new_callers {
        if bytes <= changes[&key] {
            *changes.entry((key.0, Some(caller.clone()))).or_default() += bytes;
            *changes.entry(key).or_default() -= bytes;
        }
    }

    let mut owners = Vec::new();
    for ((category, frame), change) in changes {
        let novelty = frame.as_ref().and_then(|frame| match category {
            Category::Weights => names.novelty(frame).or(lines.novelty(frame)),
            _ => lines.novelty(frame),
        });
        if change != 0 {
            owners.push(ChangedOwner { category, frame, novelty, change });
        }
    }
    let least_to_lead = LEADING_SHARE * new.total().saturating_sub(base.total()) as f64;
    owners.sort_by_key(|owner| {
        let leads = owner.novelty.is_some() && owner.change as f64 >= least_to_lead;
        Reverse((leads, owner.change))
    });
    owners
}

fn innermost<'a>(path: impl Iterator<Item = &'a Frame>) -> Option<&'a Frame> {
    path.max_by_key(|frame| frame.file.is_some())
}

/// The names of weights and modules. Either side may have joined some, as in `layers.*.weight`.
struct Names<'a> {
    base: BTreeSet<&'a str>,
    new: BTreeSet<&'a str>,
}

impl<'a> Names<'a> {
    fn of(base: &'a Explanation, new: &'a Explanation) -> Self {
        let names = |side: &'a Explanation| {
            let named = side.frames.iter().filter(|frame| frame.file.is_none());
            named.map(|frame| frame.name.as_str()).collect()
        };
        Self { base: names(base), new: names(new) }
    }

    fn key(&self, category: Category, frame: Option<&Frame>) -> Key {
        let Some(frame) = frame else { return (category, None) };
        // The first step's batch counts as loading, since it comes before any module's call.
        let category = if category == Category::Loading { Category::Forward } else { category };
        let pattern = without_indices(&frame.name);
        let is_joined = self.base.contains(pattern.as_str()) || self.new.contains(pattern.as_str());
        if frame.file.is_none() && is_joined {
            return (category, Some(Frame::named(pattern)));
        }
        (category, Some(frame.clone()))
    }

    fn novelty(&self, frame: &Frame) -> Option<Novelty> {
        let has_it = |names: &BTreeSet<&str>| {
            names.iter().any(|&name| name == frame.name || without_indices(name) == frame.name)
        };
        if frame.file.is_some() {
            None
        } else if !has_it(&self.base) {
            Some(Novelty::New)
        } else if !has_it(&self.new) {
            Some(Novelty::Removed)
        } else {
            None
        }
    }
}
