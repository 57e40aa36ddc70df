//! A text file of a new project.

pub struct ProjectFile {
    /// Relative to the project's folder.
    pub path: String,
    pub text: String,
}

impl ProjectFile {
    pub fn new(path: &str, text: &str) -> Self {
        Self { path: path.into(), text: text.into() }
    }

    /// Changes the file's path, in its own comments too.
    pub fn rename(&mut self, path: &str) {
        self.text = self.text.replace(&self.path, path);
        self.path = path.into();
    }
}

pub struct ProjectFiles {
    pub spec: ProjectFile,
    /// What the spec needs beside it.
    pub others: Vec<ProjectFile>,
}
