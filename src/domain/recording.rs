//! What a worker records for `--explain`, as a JSON file. The parent makes an explanation of it.

use std::path::Path;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use super::explanation::{Category, CurvePoint, Frame};

#[derive(Serialize, Deserialize)]
pub struct Recording {
    /// All that was live at the peak.
    pub holdings: Vec<Holding>,
    /// Every stack that allocated, at any time.
    pub stacks: Vec<Stack>,
    pub curve: Vec<CurvePoint>,
}

impl Recording {
    pub fn write(&self, path: &Path) -> io::Result<()> {
        fs::write(path, serde_json::to_vec(self)?)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Holding {
    pub category: Category,
    /// The name of the weight or the workspace, which then stands in place of the stack.
    pub name: Option<String>,
    /// A position in [`Recording::stacks`].
    pub stack: Option<usize>,
    pub bytes: u64,
}

/// The innermost frame comes first.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stack {
    /// Return addresses, as they are in the worker's file.
    Addresses(Vec<u64>),
    /// From Python, which gives only the user's lines and the modules.
    Frames(Vec<Frame>),
}
