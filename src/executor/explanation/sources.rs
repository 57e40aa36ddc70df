//! Gives the frames of the project's own files a relative path, and a digest of their line.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};

use crate::domain::explanation::Frame;

struct SourceFile {
    shown_path: String,
    lines: Vec<String>,
}

pub struct Sources {
    project_folders: Vec<PathBuf>,
    files: HashMap<String, SourceFile>,
}

impl Sources {
    pub fn new(project_folders: &[PathBuf]) -> Self {
        let real_folders = project_folders.iter().filter_map(|folder| folder.canonicalize().ok());
        Self { project_folders: real_folders.collect(), files: HashMap::new() }
    }

    /// A library's file has a relative path already, and stays as it is.
    pub fn describe(&mut self, frame: Frame) -> Frame {
        let Some(path) = frame.file.as_ref().filter(|path| path.starts_with('/')) else {
            return frame;
        };
        let read = || SourceFile::read(Path::new(path), &self.project_folders);
        let file = self.files.entry(path.clone()).or_insert_with(read);
        let text = frame.line.and_then(|line| file.lines.get(line.checked_sub(1)? as usize));
        let digest = text.map(|text| line_digest(text));
        Frame { file: Some(file.shown_path.clone()), digest, ..frame }
    }
}

impl SourceFile {
    fn read(path: &Path, project_folders: &[PathBuf]) -> Self {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let relative = project_folders.iter().find_map(|folder| path.strip_prefix(folder).ok());
        let content = fs::read(&path).unwrap_or_default();
        Self {
            shown_path: relative.unwrap_or(&path).display().to_string(),
            lines: String::from_utf8_lossy(&content).lines().map(String::from).collect(),
        }
    }
}

/// Spaces do not count. Nor does quoted text, which could be a password.
fn line_digest(line: &str) -> u32 {
    let unquoted = line.split(['"', '\'']).step_by(2);
    let code: String = unquoted.flat_map(str::split_whitespace).collect();
    let hash = digest(&SHA256, code.as_bytes());
    u32::from_be_bytes(*hash.as_ref().first_chunk().expect("SHA-256 has 32 bytes"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_follows_the_code_and_not_its_layout_or_its_strings() {
        let digest = line_digest("x = load(name, token='one')");
        assert_eq!(line_digest("\tx=load( name, token = \"two\" )\r"), digest);
        assert_ne!(line_digest("y = load(name, token='one')"), digest);
    }
}
