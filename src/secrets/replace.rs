//! Replaces parts of a text, which may overlap.

use std::cmp::Reverse;
use std::ops::Range;

use super::places::MASK;

pub struct Replacement {
    pub range: Range<usize>,
    pub text: String,
}

impl Replacement {
    /// By a mask that does not say which secret it hides.
    pub fn by_plain_mask(range: Range<usize>) -> Self {
        Self { range, text: MASK.into() }
    }
}

/// Sorts them, and leaves no overlap. One that lies within another is dropped, and of two with the
/// same range the first stays.
pub fn without_overlaps(mut replacements: Vec<Replacement>) -> Vec<Replacement> {
    replacements.sort_by_key(|it| (it.range.start, Reverse(it.range.end)));
    let mut kept = Vec::new();
    let mut end = 0;
    for Replacement { range, text } in replacements {
        if range.end > end {
            kept.push(Replacement { range: range.start.max(end)..range.end, text });
            end = range.end;
        }
    }
    kept
}

pub fn apply(text: &str, replacements: Vec<Replacement>) -> String {
    let mut result = String::with_capacity(text.len());
    let mut end = 0;
    for replacement in without_overlaps(replacements) {
        result += &text[end..replacement.range.start];
        result += &replacement.text;
        end = replacement.range.end;
    }
    result + &text[end..]
}

/// Where a span of the old text is in the new one. It grows to cover whatever replacement it cuts.
/// The replacements must not overlap.
pub fn moved_span(span: &Range<usize>, replacements: &[Replacement]) -> Range<usize> {
    let mut moved = span.clone();
    // From the last to the first, so that the earlier ranges still hold.
    for Replacement { range, text } in replacements.iter().rev() {
        let new_end = range.start + text.len();
        if span.start >= range.end {
            moved.start = moved.start - range.end + new_end;
        } else if span.start > range.start {
            moved.start = range.start;
        }
        if span.end >= range.end {
            moved.end = moved.end - range.end + new_end;
        } else if span.end > range.start {
            moved.end = new_end;
        }
    }
    moved
}
