//! Keeps the frames of a stack that are the model's own code.
//!
//! candle, the standard library and `runner` fold into the line that called them. In a built-in
//! kind, the model's code is that of the network or of candle-transformers.

use std::rc::Rc;

use super::function_names;
use super::symbols::Symbol;
use crate::domain::explanation::Frame;

/// Every case runs below a function of this file, which so shows where `runner`'s source is.
const WORKER_FILE: &str = "src/worker/case.rs";
const CANDLE_PACKAGES: [&str; 4] = ["candle-core", "candle-nn", "candle-kernels", "cudarc"];
const STANDARD_LIBRARY: [&str; 3] = ["/rustc/", "/rust/deps/", "/rustlib/src/rust/"];

/// Whose code a file is.
#[derive(Clone, Copy, PartialEq)]
enum Author {
    User,
    BuiltInModel,
    /// A kind's workload, such as the loop that generates tokens.
    Workload,
    Library,
}

/// Stands in place of the stack of a workspace.
pub fn workspace() -> Frame {
    Frame::named("candle's quantized products")
}

/// The innermost frame comes first, in both lists.
pub fn of(symbols: &[Rc<Symbol>]) -> Vec<Frame> {
    let is_workspace = |function: &str| {
        function.starts_with("candle_core::") && function.ends_with("::workspace_ensure")
    };
    if symbols.iter().any(|symbol| is_workspace(&symbol.function)) {
        return vec![workspace()];
    }

    let mut runner_folder = None;
    let mut inner = symbols;
    for (position, symbol) in symbols.iter().enumerate() {
        if let Some(folder) = symbol.file.as_ref().and_then(|file| file.strip_suffix(WORKER_FILE)) {
            runner_folder = Some(folder);
            inner = &symbols[..position];
        }
    }
    for wanted in [Author::User, Author::BuiltInModel, Author::Workload] {
        let mut frames = Vec::new();
        for symbol in inner {
            if let Some(file) = &symbol.file
                && author_of(symbol, file, runner_folder) == wanted
            {
                frames.push(frame_of(symbol, file, runner_folder));
            }
        }
        // A closure that is called in its own line, as by `map`, is still one line.
        frames.dedup();
        if wanted == Author::Workload {
            frames.truncate(1);
        }
        if !frames.is_empty() {
            return frames;
        }
    }
    Vec::new()
}

fn author_of(symbol: &Symbol, file: &str, runner_folder: Option<&str>) -> Author {
    if let Some(inner_path) = runner_folder.and_then(|folder| file.strip_prefix(folder))
        && inner_path.starts_with("src/")
    {
        return author_within_runner(inner_path);
    }
    // On a thread of its own, only the function's name tells.
    let is_runners = symbol.function.trim_start_matches('<').starts_with("runner::");
    if is_runners && let Some(start) = file.rfind("/src/") {
        return author_within_runner(&file[start + 1..]);
    }
    if STANDARD_LIBRARY.iter().any(|folder| file.contains(folder))
        || CANDLE_PACKAGES.iter().any(|package| is_in_package(file, package))
    {
        Author::Library
    } else if is_in_package(file, "candle-transformers") {
        Author::BuiltInModel
    } else {
        Author::User
    }
}

fn author_within_runner(path: &str) -> Author {
    if path.starts_with("src/kinds/networks/") {
        Author::BuiltInModel
    } else if path.starts_with("src/kinds/") && !path.starts_with("src/kinds/network/") {
        Author::Workload
    } else {
        Author::Library
    }
}

/// A package's folder has its name, and if it is from a registry also its version.
fn is_in_package(file: &str, package: &str) -> bool {
    file.split('/').filter_map(|folder| folder.strip_prefix(package)).any(|rest| {
        let version = rest.strip_prefix('-').unwrap_or_default();
        rest.is_empty() || version.starts_with(|first: char| first.is_ascii_digit())
    })
}

fn frame_of(symbol: &Symbol, file: &str, runner_folder: Option<&str>) -> Frame {
    let file = match runner_folder.and_then(|folder| file.strip_prefix(folder)) {
        Some(inner_path) if inner_path.starts_with("src/") => format!("runner/{inner_path}"),
        _ => without_cargo_folders(file).into(),
    };
    let name = function_names::shorten(&symbol.function);
    Frame { name, file: Some(file), line: symbol.line, digests: None }
}

/// Starts the path of a downloaded package's file at that package.
fn without_cargo_folders(file: &str) -> &str {
    if let Some((_, rest)) = file.split_once("/registry/src/")
        && let Some((_registry, path)) = rest.split_once('/')
    {
        return path;
    }
    file.split_once("/git/checkouts/").map_or(file, |(_, path)| path)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PACKAGES: &str = "/home/me/.cargo/registry/src/index-0123";

    fn locations(stack: &[(&str, &str)]) -> Vec<String> {
        let symbol = |&(function, file): &(&str, &str)| {
            let file = Some(file.replace("PACKAGES", PACKAGES));
            Rc::new(Symbol { function: function.into(), file, line: Some(7) })
        };
        let frames = of(&stack.iter().map(symbol).collect::<Vec<_>>());
        frames.iter().filter_map(Frame::location).collect()
    }

    const CANDLE: [(&str, &str); 3] = [
        ("candle_nn::ops::softmax", "PACKAGES/candle-nn-0.11.1/src/ops.rs"),
        ("core::ops::function::Fn::call", "/rustc/0123/library/core/src/ops/function.rs"),
        ("candle_transformers::Llama::forward", "PACKAGES/candle-transformers-0.11.1/src/llama.rs"),
    ];
    const WORKER: [(&str, &str); 3] = [
        ("step", "/app/.runner/src/kinds/network/workload.rs"),
        ("measure", "/app/.runner/src/worker/case.rs"),
        ("app::main", "/app/src/main.rs"),
    ];

    #[test]
    fn everything_folds_into_the_users_line() {
        let own = [("app::Net::forward", "/app/candle-nn-extras/src/lib.rs")];
        let stack = [&CANDLE[..], &own, &WORKER].concat();
        assert_eq!(locations(&stack), ["/app/candle-nn-extras/src/lib.rs:7"]);
    }

    #[test]
    fn without_one_the_model_is_that_of_candle_transformers() {
        let stack = [CANDLE, WORKER].concat();
        assert_eq!(locations(&stack), ["candle-transformers-0.11.1/src/llama.rs:7"]);
        assert!(locations(&WORKER).is_empty());
    }
}
