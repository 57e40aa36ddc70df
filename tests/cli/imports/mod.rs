//! Imports run one way: down the table in `docs/design.md`, and never in a circle.

mod graph;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use self::graph::Graph;
use crate::support::{Project, REPOSITORY};

fn our_graph() -> Graph {
    Graph::of_crate(&Path::new(REPOSITORY).join("src/lib.rs"))
}

/// The top-level modules that the design page's table lists, from the top down.
fn documented_layers() -> Vec<String> {
    let design = fs::read_to_string(Path::new(REPOSITORY).join("docs/design.md")).unwrap();
    let mut layers = Vec::new();
    for row in design.lines().filter_map(|line| line.strip_prefix("| `")) {
        let (name, _) = row.split_once('`').unwrap();
        if let Some(module) = name.strip_suffix('/').or(name.strip_suffix(".rs")) {
            layers.push(module.to_owned());
        }
    }
    layers
}

/// Each import that points up the list of layers. The crate's root is above them all.
fn upward_imports(graph: &Graph, layers: &[String]) -> Vec<String> {
    let depth = |name: &String| {
        let found = layers.iter().position(|layer| layer == name);
        found.unwrap_or_else(|| panic!("`{name}` is missing from the table of layers"))
    };
    let mut upward = Vec::new();
    for (from, to) in graph.mentioned_modules() {
        if let (Some(own_layer), Some(other_layer)) = (from.first(), to.first())
            && depth(other_layer) < depth(own_layer)
        {
            upward.push(format!("{} imports {}", from.join("::"), to.join("::")));
        }
    }
    upward
}

#[test]
fn no_files_import_each_other() {
    let circles = our_graph().circles();
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn a_module_imports_only_those_below_it() {
    let upward = upward_imports(&our_graph(), &documented_layers());
    assert!(upward.is_empty(), "{upward:#?}");
}

#[test]
fn grouped_imports_and_re_exports_hide_nothing() {
    let project = Project::empty();
    project.write("lib.rs", "mod top; mod middle; mod bottom;");
    project.write("top.rs", "pub struct Top;");
    project.write("middle/mod.rs", "mod a; mod b; pub use self::{a::A, b::B};");
    project.write("middle/a.rs", "pub struct A(super::B);");
    project.write("middle/b.rs", "use crate::middle; pub struct B(Box<middle::A>);");
    project.write("bottom.rs", "use crate::{bottom, top};");
    let graph = Graph::of_crate(&project.path("lib.rs"));

    let layers = ["top", "middle", "bottom"].map(String::from);
    assert_eq!(upward_imports(&graph, &layers), ["bottom imports top"]);
    let circle = BTreeSet::from(["middle::a", "middle::b"].map(String::from));
    assert_eq!(graph.circles(), BTreeSet::from([circle]));
}
