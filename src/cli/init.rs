//! `runner init`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{Failure, output};
use crate::analysis::tally::Conclusion;
use crate::builder::user_crate;
use crate::spec::SpecError;

/// Each shipped file's path in the repository, and its content.
const SHIPPED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/examples.rs"));
const SPEC: &str = "experiment.toml";

#[derive(clap::Args)]
pub struct Arguments {
    /// The folder to write to, or the spec itself if this ends in .toml
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Write a shipped experiment, such as quick, rtx3050ti, llm-fit or pytorch
    #[arg(long, value_name = "NAME")]
    example: Option<String>,
    /// Write a crate with a candle model of your own, and its spec
    #[arg(long = "crate", conflicts_with = "example")]
    own_crate: bool,
}

/// Paths within the folder, and their content. The spec comes first.
type Files = Vec<(String, Vec<u8>)>;

/// The experiment, and the files that it names.
fn example(name: &str) -> Result<Files, Failure> {
    let name_of = |path: &'static str| path.strip_prefix("experiments/")?.strip_suffix(".toml");
    let wanted = name.trim().to_lowercase();
    let Some((path, spec)) =
        SHIPPED.iter().find(|(path, _)| name_of(path) == Some(wanted.trim_end_matches(".toml")))
    else {
        return Err(SpecError::unknown(
            "example",
            name,
            SHIPPED.iter().filter_map(|(path, _)| name_of(path)),
        )
        .into());
    };
    let (text, within) =
        (String::from_utf8_lossy(spec).replace("experiments/", ""), |path: &str| {
            path.replace("experiments/", "")
        });
    let named =
        SHIPPED.iter().filter(|(path, _)| name_of(path).is_none() && text.contains(&within(path)));
    let named: Files = named.map(|(path, content)| (within(path), content.to_vec())).collect();
    Ok([(within(path), text.into_bytes())].into_iter().chain(named).collect())
}

fn starter(own_crate: bool) -> Files {
    let files: &[(&str, &str)] = match own_crate {
        false => &[(SPEC, include_str!("../starter/spec.toml"))],
        true => &[
            (SPEC, include_str!("../starter/crate.toml")),
            ("Cargo.toml", include_str!("../starter/manifest.toml")),
            ("src/main.rs", include_str!("../starter/main.rs")),
        ],
    };
    files.iter().map(|(path, text)| (path.to_string(), text.as_bytes().into())).collect()
}

pub fn main(arguments: &Arguments) -> Result<Conclusion, Failure> {
    let mut files =
        arguments.example.as_deref().map_or(Ok(starter(arguments.own_crate)), example)?;
    let mut folder = arguments.path.as_path();
    if let Some(name) =
        folder.file_name().and_then(|name| name.to_str()).filter(|name| name.ends_with(".toml"))
    {
        let (old, text) = &files[0];
        files[0] = (name.into(), String::from_utf8_lossy(text).replace(old, name).into_bytes());
        folder = folder.parent().unwrap_or(folder);
    }
    let shown = |path: &str| folder.strip_prefix(".").unwrap_or(folder).join(path);
    // Two examples may share a file, but a spec is never taken for written.
    let is_shared = |index: usize, path: &str, content: &[u8]| {
        index > 0 && fs::read(folder.join(path)).is_ok_and(|old| old == content)
    };
    let mut taken = files
        .iter()
        .enumerate()
        .filter(|(_, (path, _))| folder.join(path).symlink_metadata().is_ok());
    if let Some((_, (path, _))) =
        taken.find(|(index, (path, content))| !is_shared(*index, path, content))
    {
        return Err(Failure::with_hint(
            format!("{} already exists, so nothing was written", shown(path).display()),
            "name a new folder, as in `runner init my-experiment`",
        ));
    }
    let cannot = |path: &str, error: io::Error| {
        Failure::new(format!("cannot write {}: {error}", shown(path).display()))
    };
    let mut page = output::page();
    files.retain(|(path, _)| !folder.join(path).exists());
    for (path, content) in &files {
        let target = folder.join(path);
        if let Err(error) = fs::create_dir_all(target.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&target, content))
        {
            // What is left would keep a second try from writing.
            files.iter().for_each(|(path, _)| _ = fs::remove_file(folder.join(path)));
            return Err(cannot(path, error));
        }
        page.line(&shown(path).display().to_string());
    }
    if arguments.own_crate {
        ignore(folder, &["/.runner", "/target", "/results"])
            .map_err(|error| cannot(".gitignore", error))?;
        user_crate::settle(&Path::new(".").join(folder))
            .map_err(|error| cannot(".runner", error))?;
    }
    output::print(&page.finish())?;
    let spec = shown(&files[0].0).display().to_string();
    output::say(&format!(
        "Next: runner run {}",
        if spec.contains(' ') { format!("\"{spec}\"") } else { spec }
    ));
    Ok(Conclusion::Passed)
}

/// Adds the patterns that the folder's `.gitignore` lacks.
fn ignore(folder: &Path, patterns: &[&str]) -> io::Result<()> {
    let path = folder.join(".gitignore");
    let present = fs::read_to_string(&path).unwrap_or_default();
    let mut file = fs::File::options().append(true).create(true).open(path)?;
    if !present.is_empty() && !present.ends_with('\n') {
        writeln!(file)?;
    }
    patterns
        .iter()
        .filter(|pattern| !present.lines().any(|line| line.trim() == **pattern))
        .try_for_each(|pattern| writeln!(file, "{pattern}"))
}
