//! "Where it grew": the owners whose share of a peak changed.

use serde::Serialize;
use serde_json::{Value, json};

use crate::analysis::growth::{ChangedOwner, Growth};
use crate::domain::explanation::Category;
use crate::domain::units::{Unit, bytes, count};
use crate::report::table::{Cell, Row, Table, Tone};

const MAX_LARGE_OWNERS: usize = 6;
/// An owner whose code changed is listed however little it holds, since it may keep others alive.
const MAX_CHANGED_OWNERS: usize = 4;
/// Of the change of the peak.
const MIN_SHARE: f64 = 0.01;

#[derive(Serialize)]
pub struct GrowthView {
    /// As in "dqn f32 training batch 8: 114 MiB to 147 MiB".
    pub title: String,
    pub owners: Table,
    /// Present if the peak is now in another phase.
    pub note: Option<String>,
}

impl GrowthView {
    pub fn new(growth: &Growth) -> Self {
        let Growth { case, base, new, .. } = growth;
        let note = match (base.activity, new.activity) {
            (Some(before), Some(after)) if before != after => Some(format!(
                "The peak moved: it was {}, and is now {}. So some owners differ only because the \
                 moment does.",
                before.during(),
                after.during()
            )),
            _ => None,
        };
        let title = format!("{case}: {} to {}", bytes(base.bytes), bytes(new.bytes));
        Self { title, owners: Table::of(rows(growth), usize::MAX, |row| row), note }
    }
}

/// The last row sums up the owners that are left out, so the rows add up to the growth.
fn rows(growth: &Growth) -> Vec<Row<'static>> {
    let min_bytes = MIN_SHARE * growth.new.bytes.abs_diff(growth.base.bytes) as f64;
    let mut sizes: Vec<u64> =
        growth.owners.iter().map(|owner| owner.change.unsigned_abs()).collect();
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    let first_left_out = sizes.get(MAX_LARGE_OWNERS).copied().unwrap_or(0);

    let mut rows = Vec::new();
    let mut changed_owners = 0;
    let mut left_out = Vec::new();
    for owner in &growth.owners {
        let size = owner.change.unsigned_abs();
        let is_large = size as f64 >= min_bytes && (size > first_left_out || rows.len() < 2);
        if owner.novelty.is_some() && changed_owners < MAX_CHANGED_OWNERS {
            changed_owners += 1;
        } else if !is_large {
            left_out.push(owner);
            continue;
        }
        rows.push(owner_row(owner));
    }
    match left_out[..] {
        [] => {}
        [only] => rows.push(owner_row(only)),
        _ => {
            let change = left_out.iter().map(|owner| owner.change).sum();
            rows.push(row(change, count(left_out.len(), "other owner"), None, Cell::default()));
        }
    }
    rows
}

fn owner_row(owner: &ChangedOwner) -> Row<'static> {
    let name = match (&owner.frame, owner.category) {
        (None, category) => category.to_string(),
        (Some(frame), Category::Forward) => frame.name.clone(),
        (Some(frame), category) => format!("{} ({category})", frame.name),
    };
    let location = owner.frame.as_ref().and_then(|frame| frame.location());
    let novelty = owner.novelty.map(|novelty| Cell::toned(novelty, Tone::Warn));
    row(owner.change, name, location, novelty.unwrap_or_default())
}

fn row(change: i64, name: String, location: Option<String>, novelty: Cell) -> Row<'static> {
    let sign = if change < 0 { '-' } else { '+' };
    let size = Unit::Bytes.format(change.unsigned_abs() as f64);
    vec![
        ("Change", Cell::number(change as f64, format!("{sign}{size}"))),
        ("Owner", Cell::text(name)),
        ("Where", Cell::optional_text(location)),
        ("Code", novelty),
    ]
}

pub fn growth_json(growth: &Growth) -> Value {
    let owner_json = |owner: &ChangedOwner| {
        let frame = owner.frame.as_ref();
        json!({
            "category": owner.category,
            "name": frame.map(|frame| &frame.name),
            "file": frame.and_then(|frame| frame.file.as_ref()),
            "line": frame.and_then(|frame| frame.line),
            "code": owner.novelty,
            "change": owner.change,
        })
    };
    json!({
        "case": growth.case,
        "base": { "peak_memory": growth.base.bytes, "phase": growth.base.activity },
        "new": { "peak_memory": growth.new.bytes, "phase": growth.new.activity },
        "owners": Vec::from_iter(growth.owners.iter().map(owner_json)),
    })
}
