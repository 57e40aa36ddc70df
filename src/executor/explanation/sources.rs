//! Gives the frames of the project's own files a relative path, and the digests of their line.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::line_digests;
use crate::domain::explanation::{Frame, LineDigests};

struct SourceFile {
    shown_path: String,
    lines: Vec<LineDigests>,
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
        let digests = frame.line.and_then(|line| file.lines.get(line.checked_sub(1)? as usize));
        Frame { file: Some(file.shown_path.clone()), digests: digests.copied(), ..frame }
    }
}

impl SourceFile {
    fn read(path: &Path, project_folders: &[PathBuf]) -> Self {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let relative = project_folders.iter().find_map(|folder| path.strip_prefix(folder).ok());
        let content = fs::read(&path).unwrap_or_default();
        Self {
            shown_path: relative.unwrap_or(&path).display().to_string(),
            lines: line_digests::of_file(&String::from_utf8_lossy(&content)),
        }
    }
}
