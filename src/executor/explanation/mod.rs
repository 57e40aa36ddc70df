//! Turns what a worker has recorded for `--explain` into the explanation that is stored.

mod condense;
mod function_names;
mod line_digests;
mod model_frames;
mod sources;
mod symbols;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::condense::Place;
use self::sources::Sources;
use super::transcript::Transcript;
use crate::domain::explanation::{Category, Explanation, Frame};
use crate::domain::metric::Metric;
use crate::domain::named::Named;
use crate::domain::note::Note;
use crate::domain::recording::{Holding, Recording, Stack};

/// Gives a transcript the explanation of its peak, or else a note that says why it has none.
///
/// `program` has written `recording_file`. Paths are shown from the first of the `project_folders`
/// that holds them.
pub fn add_to(
    transcript: &mut Transcript,
    recording_file: &Path,
    program: &Path,
    project_folders: &[PathBuf],
) {
    let mut figures = transcript.measurements.iter();
    let Some(peak) = figures.find(|figure| figure.gauge.metric == Metric::PeakMemory.name()) else {
        return;
    };
    // A worker that cannot record writes no file.
    let Ok(json) = fs::read(recording_file) else { return };
    match explain(&json, peak.value as u64, program, project_folders) {
        Ok(explanation) => transcript.explanation = Some(Arc::new(explanation)),
        Err(why) => {
            transcript.notes.push(Note::remark(format!("its peak is not explained: {why}")))
        }
    }
}

fn explain(
    json: &[u8],
    peak: u64,
    program: &Path,
    project_folders: &[PathBuf],
) -> Result<Explanation, String> {
    let Recording { holdings, stacks, curve } =
        serde_json::from_slice(json).map_err(|error| format!("{error}"))?;
    let total = holdings.iter().fold(0, |sum: u64, holding| sum.saturating_add(holding.bytes));
    if total != peak {
        return Err(format!("the recording has {total} bytes, and the peak {peak}"));
    }

    let mut sources = Sources::new(project_folders);
    let mut paths = Vec::new();
    for stack in stacks {
        let frames = match stack {
            Stack::Frames(frames) => frames,
            Stack::Addresses(addresses) => {
                model_frames::of(&symbols::resolve(program, &addresses)?)
            }
        };
        paths.push(frames.into_iter().rev().map(|frame| sources.describe(frame)).collect());
    }
    let places = holdings.into_iter().map(|holding| place_of(holding, &paths)).collect();
    Ok(condense::explanation(places, &paths, curve))
}

fn place_of(holding: Holding, paths: &[Vec<Frame>]) -> Place {
    let Holding { mut category, name, stack, bytes } = holding;
    let mut path = match name {
        Some(name) => vec![Frame::named(name)],
        None => stack.and_then(|stack| paths.get(stack)).cloned().unwrap_or_default(),
    };
    if path == [model_frames::workspace()] {
        category = Category::Workspaces;
    } else if category == Category::OptimizerState {
        // It is all from one line, which says nothing more.
        path.clear();
    } else if path.is_empty() && matches!(category, Category::Loading | Category::Forward) {
        category = Category::Unknown;
    }
    Place { category, path, bytes }
}
