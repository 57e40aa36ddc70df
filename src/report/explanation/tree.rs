//! An explanation's owners as a tree, largest first.

use std::cmp::Reverse;

use serde::Serialize;

use crate::domain::case::Case;
use crate::domain::explanation::{Explanation, Frame};
use crate::domain::units::{Unit, bytes, count};
use crate::report::table::{Cell, Table, Tone};
use crate::report::text::Page;

/// Recursive code could otherwise make a tree too deep to show.
const MAX_DEPTH: usize = 40;

#[derive(Serialize)]
pub struct Node {
    pub name: String,
    /// As in `src/lib.rs:38`.
    pub location: Option<String>,
    /// With those of its children.
    pub bytes: u64,
    pub children: Vec<Node>,
}

impl Node {
    /// The root stands for the peak, and its children are the categories.
    pub fn root(explanation: &Explanation) -> Self {
        let mut root = Self::new(&Frame::named("peak"));
        for owner in &explanation.owners {
            let category = Frame::named(owner.category.to_string());
            root.bytes += owner.bytes;
            let mut node = &mut root;
            for frame in [&category].into_iter().chain(explanation.frames_of(owner)).take(MAX_DEPTH)
            {
                node = node.child(frame);
                node.bytes += owner.bytes;
            }
        }
        root.sort();
        root
    }

    fn new(frame: &Frame) -> Self {
        Self {
            name: frame.name.clone(),
            location: frame.location(),
            bytes: 0,
            children: Vec::new(),
        }
    }

    fn child(&mut self, frame: &Frame) -> &mut Self {
        let location = frame.location();
        let is_it = |child: &Self| child.name == frame.name && child.location == location;
        let position = self.children.iter().position(is_it).unwrap_or_else(|| {
            self.children.push(Self::new(frame));
            self.children.len() - 1
        });
        &mut self.children[position]
    }

    fn sort(&mut self) {
        self.children.sort_by_key(|child| Reverse(child.bytes));
        for child in &mut self.children {
            child.sort();
        }
    }

    /// For the root. Every category stays, however small.
    pub fn join_small_owners(&mut self, min_bytes: u64) {
        for category in &mut self.children {
            category.join_small_children(min_bytes);
        }
    }

    /// Replaces the children of under `min_bytes` with one, such as "12 smaller owners".
    fn join_small_children(&mut self, min_bytes: u64) {
        let large = self.children.partition_point(|child| child.bytes >= min_bytes);
        if large == 0 {
            self.children.clear();
        } else if self.children.len() > large + 1 {
            let small = self.children.split_off(large);
            let mut rest = Self::new(&Frame::named(count(small.len(), "smaller owner")));
            rest.bytes = small.iter().map(|child| child.bytes).sum();
            self.children.push(rest);
        }
        for child in &mut self.children {
            child.join_small_children(min_bytes);
        }
    }

    fn add_descendants<'a>(&'a self, depth: usize, rows: &mut Vec<(usize, &'a Self)>) {
        for child in &self.children {
            rows.push((depth, child));
            child.add_descendants(depth + 1, rows);
        }
    }
}

/// As in "dqn f32 training batch 8: 147 MiB predicted, in the backward pass".
pub fn headline(case: &Case, explanation: &Explanation) -> String {
    let peak = bytes(explanation.total());
    match explanation.peak_activity() {
        Some(activity) => format!("{case}: a predicted peak of {peak}, {}", activity.during()),
        None => format!("{case}: a predicted peak of {peak}"),
    }
}

/// Owners with less than `min_share` of the peak are joined.
pub fn add_to_page(explanation: &Explanation, min_share: f64, page: &mut Page) {
    let mut root = Node::root(explanation);
    root.join_small_owners((min_share * root.bytes as f64) as u64);
    let mut rows = Vec::new();
    root.add_descendants(0, &mut rows);
    page.table_without_titles(&Table::of(rows, usize::MAX, |(depth, node)| {
        let share = node.bytes as f64 / root.bytes as f64;
        vec![
            ("Memory", Cell::amount(&Unit::Bytes, Some(node.bytes as f64))),
            ("Share", Cell::number(share, format!("{:.1}%", 100.0 * share))),
            ("Owner", Cell::text(format!("{}{}", "  ".repeat(depth), node.name))),
            ("Where", Cell::toned(node.location.as_deref().unwrap_or_default(), Tone::Muted)),
        ]
    }));
}
