//! Who holds a case's memory at its peak. `predict --explain` stores one with each case.

use serde::{Deserialize, Serialize};

use super::named::named_enum;

named_enum! {
    /// What a case is doing when it allocates.
    Activity as "phase" {
        Loading = "loading",
        Forward = "forward pass",
        Backward = "backward pass",
        Update = "optimizer step",
    }
}

impl Activity {
    /// As in "in the forward pass".
    pub fn during(self) -> String {
        if self == Self::Loading { "while loading".into() } else { format!("in the {self}") }
    }
}

named_enum! {
    /// What some memory is for. Memory that has no role of its own is filed under its activity.
    Category as "category" {
        Weights = "weights",
        Gradients = "gradients",
        OptimizerState = "optimizer state",
        Inputs = "inputs",
        Workspaces = "workspaces",
        Loading = "loading",
        Forward = "forward pass",
        Backward = "backward pass",
        Update = "optimizer step",
        /// What PyTorch's allocator adds to the sizes that it is asked for.
        Rounding = "rounding",
        /// No line of the model's code was on the stack.
        Unknown = "unknown",
    }
}

impl From<Activity> for Category {
    fn from(activity: Activity) -> Self {
        match activity {
            Activity::Loading => Self::Loading,
            Activity::Forward => Self::Forward,
            Activity::Backward => Self::Backward,
            Activity::Update => Self::Update,
        }
    }
}

/// A line of a function. Without a file, it is the name of a weight or of a PyTorch module.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Frame {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// Only the project's own lines have them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digests: Option<LineDigests>,
}

/// Digests of a line's code, by which a diff finds it again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LineDigests {
    pub line: u32,
    /// Of the line without the names of its variables.
    pub shape: u32,
    /// Of the whole statement that it is part of.
    pub statement: u32,
}

impl Frame {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), file: None, line: None, digests: None }
    }

    /// As in `src/lib.rs:38`.
    pub fn location(&self) -> Option<String> {
        let file = self.file.as_ref()?;
        Some(self.line.map_or_else(|| file.clone(), |line| format!("{file}:{line}")))
    }
}

/// The memory that is live at the peak, and came from one place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub category: Category,
    /// Positions in [`Explanation::frames`], outermost first.
    pub path: Vec<usize>,
    pub bytes: u64,
}

/// The most that was live during one stretch of a step, and what the case was doing then.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    pub activity: Activity,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    /// Their bytes add up to `peak_memory`.
    pub owners: Vec<Owner>,
    pub frames: Vec<Frame>,
    /// Whether `frames` has each of the project's lines that allocated, live at the peak or not.
    pub has_every_line: bool,
    /// The step that has the peak, or else loading. The points are equally many allocations apart.
    pub curve: Vec<CurvePoint>,
}

impl Explanation {
    pub fn total(&self) -> u64 {
        self.owners.iter().map(|owner| owner.bytes).sum()
    }

    /// The position in `curve` at which the peak is first reached.
    pub fn peak_position(&self) -> Option<usize> {
        let highest = self.curve.iter().map(|point| point.bytes).max()?;
        self.curve.iter().position(|point| point.bytes == highest)
    }

    pub fn peak_activity(&self) -> Option<Activity> {
        Some(self.curve[self.peak_position()?].activity)
    }

    pub fn frames_of<'a>(&'a self, owner: &'a Owner) -> impl Iterator<Item = &'a Frame> {
        owner.path.iter().filter_map(|&position| self.frames.get(position))
    }
}

/// Turns `layers.3.weight` into `layers.*.weight`, and `layers.3 (Block)` into `layers.* (Block)`.
pub fn without_indices(name: &str) -> String {
    let (path, class) = name.split_at(name.find(' ').unwrap_or(name.len()));
    let is_index = |part: &str| part.parse::<usize>().is_ok();
    let parts: Vec<_> =
        path.split('.').map(|part| if is_index(part) { "*" } else { part }).collect();
    parts.join(".") + class
}
