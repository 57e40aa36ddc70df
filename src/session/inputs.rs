//! Keeps a run from writing a report over one of its own inputs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::side::{Side, Sides};
use crate::archive::reports;
use crate::domain::case::Params;
use crate::domain::run::by_definition;
use crate::error::Result;

/// The models have to be prepared, since that finds the files that they read.
pub fn check_reports_spare_them(sides: &Sides<Side>, database: &Path) -> Result<()> {
    let reports = reports::paths(database, None, sides.new.run.is_prediction());
    let mut inputs = BTreeSet::from([database.to_owned()]);
    for side in sides.iter() {
        inputs.insert(side.spec.working_tree_path.clone());
        for (entry, setup) in side.run.entries.iter().zip(&side.setups) {
            inputs.extend(setup.input_files.iter().cloned());
            inputs.extend(setup.named_files(&entry.case).into_iter().map(|file| file.path));
        }
        let folders = side.spec.folders();
        for entries in by_definition(&side.run.entries) {
            for path in named_documents(&entries[0].case.definition.params) {
                inputs.extend(folders.iter().map(|folder| folder.join(&path)));
            }
        }
    }
    reports::check_inputs(&reports, &Vec::from_iter(inputs))
}

/// Each Markdown or HTML file that the params seem to name, relative to the spec. A program's kind
/// cannot know all that it reads: the name may be one word of a shell's command.
fn named_documents(params: &Params) -> Vec<PathBuf> {
    let working_folder = Path::new(params.get("cwd").and_then(Value::as_str).unwrap_or_default());
    let mut paths = Vec::new();
    let mut values: Vec<&Value> = params.values().collect();
    while let Some(value) = values.pop() {
        match value {
            Value::Array(items) => values.extend(items),
            Value::Object(table) => values.extend(table.values()),
            Value::String(text) => {
                let words = text.split([' ', '\n', '=', '<', ';', '|', '"', '\'']);
                for name in words.chain([text.as_str()]) {
                    if name.ends_with(".md") || name.ends_with(".html") {
                        paths.push(working_folder.join(name));
                    }
                }
            }
            _ => {}
        }
    }
    paths
}
