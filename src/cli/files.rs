//! Where reports go, and writing them so that a reader never sees half of one.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Failure;
use crate::domain::run::Run;
use crate::report::templates::Templates;
use crate::report::view::Report;

const EXTENSIONS: [&str; 2] = ["md", "html"];

/// Refuses a database that its own report would replace.
pub fn check_database_name(database: &Path) -> Result<(), Failure> {
    match database
        .extension()
        .is_some_and(|extension| EXTENSIONS.iter().any(|report| extension == *report))
    {
        true => Err(Failure::with_hint(
            format!("a report would replace {}", database.display()),
            "end the database's name in .db",
        )),
        false => Ok(()),
    }
}

/// Writes both reports under the database's stem, beside it or into `folder`.
pub fn write_reports(
    run: &Run,
    templates: &Templates,
    database: &Path,
    folder: Option<&Path>,
) -> Result<Vec<PathBuf>, Failure> {
    check_database_name(database)?;
    let folder = folder.or(database.parent()).unwrap_or(Path::new(""));
    let report = Report::new(run);
    let mut files = Vec::new();
    for extension in EXTENSIONS {
        let mut name = database.file_stem().unwrap_or_default().to_owned();
        name.push(format!("{}.{extension}", if run.is_prediction() { ".predicted" } else { "" }));
        files.push((folder.join(name), templates.render(&format!("report.{extension}"), &report)?));
    }
    for (path, text) in &files {
        replace(path, text).map_err(|error| {
            let hint = format!(
                "the results are safe; `runner report {} --out DIR` writes them elsewhere",
                database.display()
            );
            Failure::with_hint(format!("cannot write {}: {error}", path.display()), hint)
        })?;
    }
    Ok(files.into_iter().map(|(path, _)| path).collect())
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    // The umask then applies, as to any new file.
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
