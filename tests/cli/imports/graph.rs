//! Which file of `src/` uses which, found by parsing the source. Test code is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, Item, Token, UseTree};

/// A path split at its `::`. A module is known by its path below the crate's root.
pub type Segments = Vec<String>;

#[derive(Default)]
struct Module {
    /// Each name that a `use` brings in, and the path that it stands for.
    aliases: BTreeMap<String, Segments>,
    /// Every path that the file mentions, in a `use` or elsewhere.
    mentions: Vec<Segments>,
}

/// What a path leads to.
struct Destination {
    module: Segments,
    /// Whether it names something inside the module, and not just the module.
    is_item: bool,
}

pub struct Graph {
    modules: BTreeMap<Segments, Module>,
}

impl Graph {
    /// Reads the module tree that starts at a crate's `lib.rs`.
    pub fn of_crate(root: &Path) -> Self {
        let mut graph = Self { modules: BTreeMap::new() };
        graph.add_file(Vec::new(), root);
        graph
    }

    fn add_file(&mut self, name: Segments, file: &Path) {
        let syntax = syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap();
        let mut module = Module::default();
        module.visit_file(&syntax);
        for item in &syntax.items {
            if let Item::Mod(child) = item
                && child.content.is_none()
                && !is_for_tests(&child.attrs)
            {
                let child_name = [&name[..], &[child.ident.to_string()]].concat();
                self.add_file(child_name, &file_of_child(file, child));
            }
        }
        self.modules.insert(name, module);
    }

    /// Each pair of a module and another module that it mentions at all.
    pub fn mentioned_modules(&self) -> BTreeSet<(Segments, Segments)> {
        self.edges(|_| true)
    }

    /// The groups of modules in which each one uses an item of every other, directly or not.
    /// An item belongs to the module that defines it, whichever module re-exports it.
    pub fn circles(&self) -> BTreeSet<BTreeSet<String>> {
        let edges = self.edges(|destination| destination.is_item);
        let reachable: BTreeMap<_, _> =
            self.modules.keys().map(|name| (name, reachable_from(name, &edges))).collect();
        let mut circles = BTreeSet::new();
        for (name, others) in &reachable {
            if others.contains(name) {
                let members = others.iter().filter(|other| reachable[**other].contains(name));
                circles.insert(members.map(|member| member.join("::")).collect());
            }
        }
        circles
    }

    fn edges(&self, counts: impl Fn(&Destination) -> bool) -> BTreeSet<(Segments, Segments)> {
        let mut edges = BTreeSet::new();
        for (name, module) in &self.modules {
            for path in &module.mentions {
                let destination = self.resolve(name, path);
                if counts(&destination) && destination.module != *name {
                    edges.insert((name.clone(), destination.module));
                }
            }
        }
        edges
    }

    /// Follows a path from the module `start`. One that leaves the crate ends where it does so.
    fn resolve(&self, start: &Segments, path: &[String]) -> Destination {
        let mut module = start.clone();
        for segment in path {
            let child = [&module[..], std::slice::from_ref(segment)].concat();
            if segment == "crate" {
                module.clear();
            } else if segment == "super" {
                module.pop();
            } else if segment == "self" {
                continue;
            } else if self.modules.contains_key(&child) {
                module = child;
            } else if let Some(aliased) = self.modules[&module].aliases.get(segment)
                && aliased[0] != *segment
            {
                let destination = self.resolve(&module, aliased);
                if destination.is_item {
                    return destination;
                }
                module = destination.module;
            } else {
                return Destination { module, is_item: true };
            }
        }
        Destination { module, is_item: false }
    }
}

fn reachable_from<'a>(
    start: &Segments,
    edges: &'a BTreeSet<(Segments, Segments)>,
) -> BTreeSet<&'a Segments> {
    let mut reached = BTreeSet::new();
    let mut pending = vec![start.clone()];
    while let Some(module) = pending.pop() {
        for (from, to) in edges {
            if *from == module && reached.insert(to) {
                pending.push(to.clone());
            }
        }
    }
    reached
}

fn file_of_child(parent: &Path, declaration: &syn::ItemMod) -> PathBuf {
    for attribute in &declaration.attrs {
        if let Ok(setting) = attribute.meta.require_name_value()
            && setting.path.is_ident("path")
            && let Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) = &setting.value
        {
            return parent.with_file_name(path.value());
        }
    }
    let child = declaration.ident.to_string();
    let folder = if parent.ends_with("mod.rs") || parent.ends_with("lib.rs") {
        parent.with_file_name("")
    } else {
        parent.with_extension("")
    };
    let plain = folder.join(format!("{child}.rs"));
    if plain.exists() { plain } else { folder.join(child).join("mod.rs") }
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute.path().is_ident("cfg")
            && attribute.parse_args::<syn::Ident>().is_ok_and(|condition| condition == "test")
    })
}

impl Module {
    /// Takes in each branch of `use prefix::tree`, however its braces nest.
    fn add_use(&mut self, prefix: &Segments, tree: &UseTree) {
        let extended = |segment: String| [&prefix[..], &[segment]].concat();
        match tree {
            UseTree::Path(path) => self.add_use(&extended(path.ident.to_string()), &path.tree),
            UseTree::Group(group) => {
                for branch in &group.items {
                    self.add_use(prefix, branch);
                }
            }
            UseTree::Name(name) if name.ident == "self" => {
                self.add_alias(prefix[prefix.len() - 1].clone(), prefix.clone());
            }
            UseTree::Name(name) => {
                self.add_alias(name.ident.to_string(), extended(name.ident.to_string()));
            }
            UseTree::Rename(rename) => {
                self.add_alias(rename.rename.to_string(), extended(rename.ident.to_string()));
            }
            UseTree::Glob(_) => self.mentions.push(extended("*".into())),
        }
    }

    fn add_alias(&mut self, name: String, path: Segments) {
        self.mentions.push(path.clone());
        self.aliases.insert(name, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        if is_for_tests(&item.attrs) {
            return;
        }
        // An inline module counts as part of its file, so its `super` is that file.
        let mut inline = Module::default();
        visit::visit_item_mod(&mut inline, item);
        for mut path in inline.mentions {
            if path[0] == "super" {
                path.remove(0);
            }
            self.mentions.push(path);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if !is_for_tests(&item.attrs) {
            self.add_use(&Vec::new(), &item.tree);
        }
    }

    /// The path in `pub(super)` is no import.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        self.mentions.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    /// Looks inside macros that take expressions, such as `format!` and `vec!`.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
        for argument in arguments.iter().flatten() {
            self.visit_expr(argument);
        }
    }
}
