//! Finds each line of the base's code on the new side, wherever it has moved.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::domain::explanation::{Explanation, Frame, LineDigests};
use crate::domain::named::named_enum;

named_enum! {
    /// How an owner's code differs between the two sides.
    Novelty as "novelty" {
        New = "new",
        Edited = "edited",
        Removed = "removed",
    }
}

/// Neighbouring lines that only the base has, and those that the new side has in their place.
struct Hunk<'a> {
    base: Vec<&'a Frame>,
    new: Vec<&'a Frame>,
}

#[derive(Default)]
pub struct LineMatches<'a> {
    /// For a line of the base, the new side's.
    counterparts: HashMap<&'a Frame, &'a Frame>,
    /// For a line of a statement that was laid out anew, the first line of that statement.
    first_lines: HashMap<&'a Frame, &'a Frame>,
    novelties: HashMap<&'a Frame, Novelty>,
}

impl<'a> LineMatches<'a> {
    pub fn between(base: &'a Explanation, new: &'a Explanation) -> Self {
        let mut matches = Self::default();
        let mut hunks = matches.match_within_files(base, new);
        matches.match_moved_lines(&mut hunks);
        let base_bytes = bytes_by_line(base);
        let new_bytes = bytes_by_line(new);
        for mut hunk in hunks {
            matches.match_statements(&mut hunk);
            matches.match_edited_lines(hunk, &base_bytes, &new_bytes);
        }
        // Otherwise a line may be missing only because it held nothing.
        if !base.has_every_line || !new.has_every_line {
            matches.novelties.clear();
        }
        matches
    }

    pub fn on_new_side(&self, base_line: &'a Frame) -> &'a Frame {
        self.counterparts.get(base_line).copied().unwrap_or(base_line)
    }

    pub fn within_new_side(&self, new_line: &'a Frame) -> &'a Frame {
        self.first_lines.get(new_line).copied().unwrap_or(new_line)
    }

    pub fn novelty(&self, line: &Frame) -> Option<Novelty> {
        self.novelties.get(line).copied()
    }

    /// Diffs the lines of each file by their digests, and gives what differs.
    fn match_within_files(&mut self, base: &'a Explanation, new: &'a Explanation) -> Vec<Hunk<'a>> {
        let mut base_files = lines_by_file(base);
        let mut new_files = lines_by_file(new);
        let paths: BTreeSet<&str> = base_files.keys().chain(new_files.keys()).copied().collect();
        let keys = |lines: &[&'a Frame]| {
            Vec::from_iter(lines.iter().map(|line| (&line.name, digests(line).line)))
        };
        let mut hunks = Vec::new();
        for path in paths {
            let base_lines = base_files.remove(path).unwrap_or_default();
            let new_lines = new_files.remove(path).unwrap_or_default();
            for step in
                capture_diff_slices(Algorithm::Patience, &keys(&base_lines), &keys(&new_lines))
            {
                let base = base_lines[step.old_range()].to_vec();
                let new = new_lines[step.new_range()].to_vec();
                if step.tag() == DiffTag::Equal {
                    self.counterparts.extend(base.into_iter().zip(new));
                } else {
                    hunks.push(Hunk { base, new });
                }
            }
        }
        hunks
    }

    /// Takes out of the hunks the lines that have gone to another place, function or file.
    fn match_moved_lines(&mut self, hunks: &mut [Hunk<'a>]) {
        let mut unmatched: Vec<&Frame> = hunks.iter().flat_map(|hunk| hunk.new.clone()).collect();
        for needs_same_function in [true, false] {
            for &base_line in hunks.iter().flat_map(|hunk| &hunk.base) {
                let is_it = |new: &&Frame| {
                    digests(new).line == digests(base_line).line
                        && (new.name == base_line.name || !needs_same_function)
                };
                if !self.counterparts.contains_key(base_line)
                    && let Some(position) = unmatched.iter().position(is_it)
                {
                    self.counterparts.insert(base_line, unmatched.remove(position));
                }
            }
        }
        for hunk in hunks {
            hunk.base.retain(|line| !self.counterparts.contains_key(line));
            hunk.new.retain(|line| unmatched.contains(line));
        }
    }

    /// Takes out of a hunk the statements that are only broken into other lines.
    fn match_statements(&mut self, hunk: &mut Hunk<'a>) {
        let first_of_statement = |lines: &[&'a Frame], line: &Frame| {
            lines.iter().copied().find(|other| digests(other).statement == digests(line).statement)
        };
        for &line in &hunk.new {
            if first_of_statement(&hunk.base, line).is_some() {
                self.first_lines
                    .extend(first_of_statement(&hunk.new, line).map(|first| (line, first)));
            }
        }
        for &line in &hunk.base {
            self.counterparts
                .extend(first_of_statement(&hunk.new, line).map(|first| (line, first)));
        }
        hunk.base.retain(|line| !self.counterparts.contains_key(line));
        hunk.new.retain(|line| !self.first_lines.contains_key(line));
    }

    /// Takes a line for an edit of the one whose place it has: first one of its shape, and then the
    /// one that held the nearest amount.
    fn match_edited_lines(
        &mut self,
        Hunk { mut base, mut new }: Hunk<'a>,
        base_bytes: &BytesByLine,
        new_bytes: &BytesByLine,
    ) {
        let held = |bytes: &BytesByLine, line: &Frame| bytes.get(line).copied().unwrap_or(0);
        let base_total: u64 = base.iter().map(|line| held(base_bytes, line)).sum();
        let new_total: u64 = new.iter().map(|line| held(new_bytes, line)).sum();
        if base_total == new_total && base_total > 0 && base.len() != new.len() {
            self.counterparts.extend(base.iter().map(|&line| (line, new[0])));
            self.first_lines.extend(new.iter().map(|&line| (line, new[0])));
            return;
        }

        while !base.is_empty() && !new.is_empty() {
            let pairs = (0..base.len()).flat_map(|old| (0..new.len()).map(move |new| (old, new)));
            let distance = |&(old, edited): &(usize, usize)| {
                let differs_in_shape = digests(base[old]).shape != digests(new[edited]).shape;
                (
                    differs_in_shape,
                    held(base_bytes, base[old]).abs_diff(held(new_bytes, new[edited])),
                )
            };
            let (old, edited) = pairs.min_by_key(distance).expect("neither list is empty");
            let edited_line = new.remove(edited);
            self.counterparts.insert(base.remove(old), edited_line);
            self.novelties.insert(edited_line, Novelty::Edited);
        }
        self.novelties.extend(base.into_iter().map(|line| (line, Novelty::Removed)));
        self.novelties.extend(new.into_iter().map(|line| (line, Novelty::New)));
    }
}

fn digests(line: &Frame) -> LineDigests {
    line.digests.expect("only the project's own lines are matched")
}

/// The project's own lines, in the order of each file.
fn lines_by_file(explanation: &Explanation) -> BTreeMap<&str, Vec<&Frame>> {
    let mut files: BTreeMap<&str, Vec<&Frame>> = BTreeMap::new();
    for frame in explanation.frames.iter().filter(|frame| frame.digests.is_some()) {
        files.entry(frame.file.as_deref().unwrap_or_default()).or_default().push(frame);
    }
    for lines in files.values_mut() {
        lines.sort_by_key(|frame| frame.line);
    }
    files
}

/// What each line holds, with all that it calls.
type BytesByLine<'a> = HashMap<&'a Frame, u64>;

fn bytes_by_line(explanation: &Explanation) -> BytesByLine<'_> {
    let mut bytes = BytesByLine::new();
    for owner in &explanation.owners {
        for frame in explanation.frames_of(owner) {
            *bytes.entry(frame).or_default() += owner.bytes;
        }
    }
    bytes
}
