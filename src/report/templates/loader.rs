//! Finds a template's text: in the user's folder if it is there, and otherwise in the binary.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use minijinja::{Error, ErrorKind};

/// `builtin/style.css` is the built-in template even if the user has a `style.css`. That lets the
/// user's template include or extend it.
const BUILT_IN_PREFIX: &str = "builtin/";
/// Editors recognize Jinja by a file's extension, so the user may add one of these.
const OPTIONAL_EXTENSIONS: [&str; 3] = ["", ".j2", ".jinja"];
const BYTE_ORDER_MARK: char = '\u{feff}';

struct BuiltIn {
    name: &'static str,
    text: &'static str,
}

macro_rules! embed {
    ($name:literal) => {
        BuiltIn { name: $name, text: include_str!(concat!("../../../templates/", $name)) }
    };
}

const BUILT_IN: &[BuiltIn] = &[
    embed!("report.md"),
    embed!("summary.md"),
    embed!("diff.md"),
    embed!("fit.md"),
    embed!("parts.md"),
    embed!("folds.md"),
    embed!("report.html"),
    embed!("diff.html"),
    embed!("page.html"),
    embed!("parts.html"),
    embed!("charts.html"),
    embed!("opening.html"),
    embed!("opening.css"),
    embed!("folds.js"),
    embed!("peaks.html"),
    embed!("peaks.css"),
    embed!("peaks.js"),
    embed!("style.css"),
    embed!("tables.js"),
];

pub fn built_in_names() -> Vec<&'static str> {
    BUILT_IN.iter().map(|template| template.name).collect()
}

#[derive(Clone)]
pub struct Loader {
    user_folder: Option<PathBuf>,
    /// The user's files that this loader and its clones have read.
    files_read: Arc<Mutex<Vec<PathBuf>>>,
}

impl Loader {
    pub fn new(user_folder: Option<&Path>) -> Self {
        Self { user_folder: user_folder.map(PathBuf::from), files_read: Arc::default() }
    }

    /// The user's templates, and the other files that those have included so far.
    pub fn user_files(&self) -> Vec<PathBuf> {
        let mut files = self.files_read.lock().unwrap().clone();
        files.extend(BUILT_IN.iter().filter_map(|template| self.user_file(template.name)));
        files
    }

    pub fn replaces_any_template(&self) -> bool {
        BUILT_IN.iter().any(|template| self.user_file(template.name).is_some())
    }

    /// The user's file for the template of this name, if there is one.
    pub fn user_file(&self, name: &str) -> Option<PathBuf> {
        if name.starts_with(BUILT_IN_PREFIX) {
            return None;
        }
        let folder = self.user_folder.as_ref()?;
        for extension in OPTIONAL_EXTENSIONS {
            let path = folder.join(format!("{name}{extension}"));
            if path.is_file() {
                return Some(path);
            }
        }
        None
    }

    /// The template's text. Absent if no template has this name.
    pub fn load(&self, name: &str) -> Result<Option<String>, Error> {
        if let Some(path) = self.user_file(name) {
            self.files_read.lock().unwrap().push(path.clone());
            return Ok(Some(read_user_file(&path)?));
        }
        let name = name.strip_prefix(BUILT_IN_PREFIX).unwrap_or(name);
        let built_in = BUILT_IN.iter().find(|template| template.name == name);
        Ok(built_in.map(|template| template.text.into()))
    }
}

fn read_user_file(path: &Path) -> Result<String, Error> {
    match fs::read_to_string(path) {
        Ok(text) => Ok(text.trim_start_matches(BYTE_ORDER_MARK).into()),
        Err(error) => {
            let problem = format!("cannot read {}: {error}", path.display());
            Err(Error::new(ErrorKind::InvalidOperation, problem))
        }
    }
}
