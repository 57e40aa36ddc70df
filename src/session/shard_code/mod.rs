//! Records the code that a shard runs, so that `merge` can refuse shards of different code.
//!
//! The digest of `--resume` cannot tell that. It covers only the shard's own cases, and things that
//! differ from one machine to the next, such as modification times and the interpreter.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ring::digest::{Context, SHA256};

use super::side::Side;
use crate::builder::{self, Cache};
use crate::domain::case::Definition;
use crate::domain::run::by_definition;
use crate::domain::shard_code::{CodePart, ShardCode};
use crate::domain::units::MIB;
use crate::git::Repository;
use crate::sys;

/// A larger file is compared by its size, and by this many blocks spread evenly over it.
const MAX_BLOCKS: u64 = 256;
const BLOCK_BYTES: u64 = MIB;
const DIGEST_BYTES: usize = 12;
const ELF_MAGIC: &[u8] = b"\x7fELF";

const SCRIPT_EXTENSIONS: [&str; 8] = ["py", "sh", "js", "jl", "r", "rb", "pl", "lua"];
/// What is compared of a user's crate. Its binary depends on where it was built.
const CRATE_SOURCE: [&str; 3] = ["Cargo.toml", "build.rs", "src"];

/// The code of the whole spec, other than the input files of this shard's cases.
#[derive(Default)]
pub struct SpecCode {
    /// The files that the commands of other shards name.
    pub files_of_other_shards: Vec<PathBuf>,
    pub crate_folders: Vec<PathBuf>,
}

/// The files that a shard's cases might write, with their modification times before any case ran.
#[derive(Default)]
pub struct PossibleOutputs {
    by_key: BTreeMap<String, (PathBuf, Option<SystemTime>)>,
}

impl PossibleOutputs {
    /// Leaves out the files that were written meanwhile. They are results, not code.
    pub fn remove_written(&self, code: &mut ShardCode) {
        for (key, (path, modified_before)) in &self.by_key {
            if modified(path) != *modified_before {
                code.parts.remove(key);
            }
        }
    }
}

/// The side's models must be prepared.
pub fn describe(side: &Side, spec_code: &SpecCode) -> (ShardCode, PossibleOutputs) {
    let mut recorder = CodeRecorder::new(side);
    recorder.add_text("the build of runner", builder::source::program_fingerprint());
    if side.run.info.git_dirty == Some(true)
        && let Some(changes) =
            Repository::holding(&side.spec.working_tree_path).uncommitted_changes()
    {
        recorder.add_text("the uncommitted changes", &changes);
    }

    let mut position = 0;
    for entries in by_definition(&side.run.entries) {
        for path in &side.setups[position].input_files {
            recorder.add_file(path, Some(&entries[0].case.definition));
        }
        position += entries.len();
    }
    // Only the shard that runs a command can see which of its other files it writes.
    for path in spec_code.files_of_other_shards.iter().filter(|path| is_code(path)) {
        recorder.add_file(path, None);
    }
    for folder in &spec_code.crate_folders {
        recorder.add_crate(folder);
    }
    (recorder.code, recorder.possible_outputs)
}

struct CodeRecorder {
    spec_folder: PathBuf,
    /// The top of the repository, or else the spec's folder.
    project_folder: PathBuf,
    /// What is in there was made from other inputs, and differs with the machine.
    cache_folder: Option<PathBuf>,
    host: String,
    /// Many definitions name one file, which is read only once.
    digests: BTreeMap<PathBuf, Option<String>>,
    code: ShardCode,
    possible_outputs: PossibleOutputs,
}

impl CodeRecorder {
    fn new(side: &Side) -> Self {
        let spec_folder = resolve_folders(&side.spec.working_tree_path).with_file_name("");
        let repository_root = Repository::at(&spec_folder).root();
        Self {
            project_folder: repository_root.unwrap_or_else(|_| spec_folder.clone()),
            spec_folder,
            cache_folder: Cache::locate().ok().and_then(|cache| cache.path("").canonicalize().ok()),
            host: sys::host::describe().name.unwrap_or_default(),
            digests: BTreeMap::new(),
            code: ShardCode::default(),
            possible_outputs: PossibleOutputs::default(),
        }
    }

    fn add_text(&mut self, name: &str, text: &str) {
        let part = CodePart { name: name.into(), digest: digest_of(text), place: None };
        self.code.parts.insert(name.into(), part);
    }

    fn add_file(&mut self, path: &Path, user: Option<&Definition>) {
        let path = resolve_folders(path);
        if self.cache_folder.as_ref().is_some_and(|cache| path.starts_with(cache)) {
            return;
        }
        let digest = self.digests.entry(path.clone()).or_insert_with(|| digest_file(&path).ok());
        let Some(digest) = digest.clone() else { return };
        let name = self.portable_name(&path);
        let mut part = CodePart { name: format!("`{name}`"), digest, place: None };
        let mut keys = vec![name];

        if self.is_built_or_installed(&path) {
            part.place = Some(digest_of(&format!("{}:{}", self.host, path.display())));
        } else if let Some(definition) = user
            && !path.starts_with(&self.project_folder)
        {
            // Another machine may have it elsewhere, as with the hub's cache.
            let file_name = path.file_name().unwrap_or_default().display();
            keys.push(digest_of(&format!(
                "{} {} {file_name}",
                definition.model,
                definition.variant()
            )));
        }
        for key in keys {
            if !is_code(&path) {
                self.possible_outputs.by_key.insert(key.clone(), (path.clone(), modified(&path)));
            }
            self.code.parts.insert(key, part.clone());
        }
    }

    fn add_crate(&mut self, folder: &Path) {
        let mut digests = BTreeMap::new();
        let mut paths: Vec<PathBuf> = CRATE_SOURCE.iter().map(PathBuf::from).collect();
        while let Some(relative) = paths.pop() {
            let path = folder.join(&relative);
            if let Ok(digest) = digest_file(&path) {
                digests.insert(relative, digest);
            } else if !path.is_symlink()
                && let Ok(entries) = fs::read_dir(&path)
            {
                paths.extend(entries.flatten().map(|entry| relative.join(entry.file_name())));
            }
        }
        let manifest = self.portable_name(&resolve_folders(&folder.join("Cargo.toml")));
        self.add_text(&format!("the source of the crate `{manifest}`"), &format!("{digests:?}"));
    }

    /// For a file of the project, its path from the spec's folder.
    fn portable_name(&self, path: &Path) -> String {
        let mut way_up = PathBuf::new();
        for folder in self.spec_folder.ancestors() {
            if folder.starts_with(&self.project_folder)
                && let Ok(way_down) = path.strip_prefix(folder)
            {
                return way_up.join(way_down).display().to_string();
            }
            way_up.push("..");
        }
        path.display().to_string()
    }

    /// Whether it is a binary, a program from outside the project, or a script that was installed
    /// in the project. Such a script names its interpreter there, as in a virtual environment.
    fn is_built_or_installed(&self, path: &Path) -> bool {
        let Some(first_line) = first_line_of_program(path) else { return false };
        let project = self.project_folder.components().as_path().to_string_lossy();
        !path.starts_with(&self.project_folder)
            || first_line.starts_with(ELF_MAGIC)
            || String::from_utf8_lossy(&first_line).starts_with(&format!("#!{project}/"))
    }
}

/// The path without `..` or links among its folders. A link to the file itself keeps its name.
fn resolve_folders(path: &Path) -> PathBuf {
    if let Some(name) = path.file_name()
        && let Some(Ok(folder)) = path.parent().map(Path::canonicalize)
    {
        return folder.join(name);
    }
    path.into()
}

/// Whether it is a program or a script, which no case writes.
fn is_code(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    first_line_of_program(path).is_some()
        || SCRIPT_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Absent unless the file is an executable binary or script. Its mode alone cannot tell, since some
/// file systems show every file as executable.
fn first_line_of_program(path: &Path) -> Option<Vec<u8>> {
    let metadata = path.metadata().ok()?;
    if !metadata.is_file() || metadata.permissions().mode() & 0o111 == 0 {
        return None;
    }
    let mut line = Vec::new();
    BufReader::new(File::open(path).ok()?.take(BLOCK_BYTES)).read_until(b'\n', &mut line).ok()?;
    if line.starts_with(ELF_MAGIC) || line.starts_with(b"#!") { Some(line) } else { None }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// Fails for anything but a regular file.
fn digest_file(path: &Path) -> io::Result<String> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    let size = metadata.len();
    let file = File::open(path)?;
    let mut context = Context::new(&SHA256);
    context.update(&size.to_le_bytes());
    let stride = size.div_ceil(MAX_BLOCKS).max(BLOCK_BYTES);
    for offset in (0..size).step_by(stride as usize) {
        let mut block = vec![0; BLOCK_BYTES.min(size - offset) as usize];
        file.read_exact_at(&mut block, offset)?;
        context.update(&block);
    }
    Ok(to_hex(context))
}

fn digest_of(text: &str) -> String {
    let mut context = Context::new(&SHA256);
    context.update(text.as_bytes());
    to_hex(context)
}

fn to_hex(context: Context) -> String {
    context.finish().as_ref()[..DIGEST_BYTES].iter().map(|byte| format!("{byte:02x}")).collect()
}
