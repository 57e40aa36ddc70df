//! Finds the functions, files and lines behind a worker's return addresses.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use addr2line::Loader;

/// One call, which the compiler may have inlined.
pub struct Symbol {
    /// With its whole path, and demangled.
    pub function: String,
    /// Both are absent in code that is built without debug information.
    pub file: Option<String>,
    pub line: Option<u32>,
}

struct Program {
    loader: Loader,
    resolved: HashMap<u64, Vec<Rc<Symbol>>>,
}

thread_local! {
    /// A lane's cases share most of their addresses. A worker's path changes with its content.
    static PROGRAMS: RefCell<HashMap<PathBuf, Program>> = RefCell::default();
}

/// The innermost call comes first, in both lists.
pub fn resolve(path: &Path, return_addresses: &[u64]) -> Result<Vec<Rc<Symbol>>, String> {
    PROGRAMS.with_borrow_mut(|programs| {
        let program = match programs.entry(path.into()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let loader = Loader::new(path)
                    .map_err(|error| format!("cannot read the worker's symbols: {error}"))?;
                new.insert(Program { loader, resolved: HashMap::new() })
            }
        };
        let mut symbols = Vec::new();
        for &address in return_addresses {
            // The byte before a return address is still part of the call.
            let resolve = || symbols_at(&program.loader, address.saturating_sub(1));
            symbols.extend_from_slice(program.resolved.entry(address).or_insert_with(resolve));
        }
        Ok(symbols)
    })
}

fn symbols_at(loader: &Loader, address: u64) -> Vec<Rc<Symbol>> {
    let mut symbols = Vec::new();
    if let Ok(mut frames) = loader.find_frames(address) {
        while let Ok(Some(frame)) = frames.next() {
            let name = frame.function.as_ref().and_then(|function| function.demangle().ok());
            let location = frame.location.as_ref();
            symbols.push(Symbol {
                function: name.unwrap_or_default().into(),
                file: location.and_then(|location| location.file).map(String::from),
                line: location.and_then(|location| location.line),
            });
        }
    }
    // Line tables have only a function's bare name. The symbol table has its type too.
    if let Some(mangled) = loader.find_symbol(address) {
        let function = addr2line::demangle_auto(mangled.into(), None).into_owned();
        match symbols.last_mut() {
            Some(outermost) => outermost.function = function,
            None => symbols.push(Symbol { function, file: None, line: None }),
        }
    }
    symbols.into_iter().map(Rc::new).collect()
}
