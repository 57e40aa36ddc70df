//! An explanation for other programs. `docs/explain.md` has the formats, which must not change.

use serde_json::{Value, json};

use crate::domain::case::Case;
use crate::domain::explanation::{Explanation, Frame};
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::record::Record;
use crate::report::escape;

/// A line for each owner, as in `case;category;frame;frame bytes`.
pub fn folded(case: &Case, explanation: &Explanation) -> String {
    let mut text = String::new();
    for owner in &explanation.owners {
        let mut names = vec![case.to_string(), owner.category.to_string()];
        names.extend(explanation.frames_of(owner).map(|frame| match frame.location() {
            Some(location) => format!("{} ({location})", frame.name),
            None => frame.name.clone(),
        }));
        let names: Vec<String> =
            names.iter().map(|name| escape::line(name).replace(';', ",")).collect();
        text += &format!("{} {}\n", names.join(";"), owner.bytes);
    }
    text
}

pub fn to_json(case: &Case, record: &Record, explanation: &Explanation) -> Value {
    let frame_json =
        |frame: &Frame| json!({ "name": frame.name, "file": frame.file, "line": frame.line });
    let mut owners: Vec<_> = explanation.owners.iter().collect();
    owners.sort_by_key(|owner| std::cmp::Reverse(owner.bytes));
    let owners = owners.into_iter().map(|owner| {
        let path: Vec<Value> = explanation.frames_of(owner).map(frame_json).collect();
        json!({ "category": owner.category, "path": path, "bytes": owner.bytes })
    });
    let timeline =
        explanation.curve.iter().map(|it| json!({ "phase": it.activity, "bytes": it.bytes }));
    let doubts = record.notes.iter().filter(|note| note.casts_doubt()).map(|note| &note.text);
    json!({
        "case": case,
        "outcome": record.outcome,
        "peak_memory": explanation.total(),
        "source": record.get(Metric::PeakMemory.name()).map(|peak| peak.gauge.source.to_string()),
        "warnings": Vec::from_iter(doubts),
        "phase": explanation.peak_activity(),
        "owners": Vec::from_iter(owners),
        "timeline": Vec::from_iter(timeline),
    })
}
