//! What git says about the repository that holds a spec.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct Repository {
    /// Any folder inside it.
    folder: PathBuf,
}

impl Repository {
    pub fn at(folder: &Path) -> Self {
        Self { folder: folder.into() }
    }

    pub fn holding(file: &Path) -> Self {
        let file = file.canonicalize().unwrap_or_else(|_| file.into());
        Self::at(file.parent().unwrap_or(Path::new(".")))
    }

    /// Runs git, and gives what it printed, or why it failed.
    fn git<S: AsRef<OsStr>>(
        &self,
        arguments: impl IntoIterator<Item = S>,
    ) -> Result<String, String> {
        self.git_with(arguments, &[])
    }

    fn git_with<S: AsRef<OsStr>>(
        &self,
        arguments: impl IntoIterator<Item = S>,
        variables: &[(&str, &Path)],
    ) -> Result<String, String> {
        let mut command = Command::new("git");
        command
            .arg("--no-optional-locks")
            .arg("-C")
            .arg(&self.folder)
            .args(arguments)
            .stdin(Stdio::null());
        // Inside a hook these name the hook's repository and index, whatever folder is given.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            command.env_remove(name);
        }
        let output = command
            .envs(variables.iter().copied())
            .output()
            .map_err(|error| format!("cannot run git: {error}"))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end().to_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// The full id of the commit that a revision names.
    pub fn commit(&self, revision: &str) -> Option<String> {
        self.git([
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])
        .ok()
    }

    /// The top of the working tree.
    pub fn root(&self) -> Result<PathBuf, String> {
        self.git(["rev-parse", "--show-toplevel"]).map(PathBuf::from)
    }

    /// Writes a commit's files into `scratch`, and gives the folder that holds them. Unlike
    /// `git worktree`, this changes nothing in the repository, so even a kill leaves no trace there.
    pub fn check_out(&self, commit: &str, scratch: &Path) -> Result<PathBuf, String> {
        let (index, tree) = (scratch.join("index"), scratch.join("tree"));
        std::fs::create_dir(&tree).map_err(|error| error.to_string())?;
        let git_folder = PathBuf::from(self.git(["rev-parse", "--absolute-git-dir"])?);
        let settings = [
            "core.sparseCheckout=false",
            "core.splitIndex=false",
            "core.fsmonitor=false",
            "core.hooksPath=/dev/null",
        ];
        let arguments = settings.into_iter().flat_map(|setting| ["-c", setting]);
        let arguments =
            arguments.chain(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit]);
        Self::at(&tree).git_with(
            arguments,
            &[("GIT_DIR", &git_folder), ("GIT_WORK_TREE", &tree), ("GIT_INDEX_FILE", &index)],
        )?;
        Ok(tree)
    }

    /// The changes to tracked files, but for those to results and prose, which no case runs.
    pub fn uncommitted(&self) -> Option<String> {
        let skipped = ["md", "html", "db"].map(|ending| format!(":(top,exclude)*.{ending}"));
        self.git(
            ["diff", "--no-ext-diff", "--no-color", "HEAD", "--", ":/"]
                .map(String::from)
                .into_iter()
                .chain(skipped),
        )
        .ok()
    }

    /// Whether a tracked file has changed, or the spec is not tracked. Other untracked files, such
    /// as the results of the last run, do not count.
    pub fn is_dirty(&self, spec: &Path) -> Option<bool> {
        let changes = self.git(["status", "--porcelain", "--untracked-files=no"]).ok()?;
        let spec = spec.canonicalize().ok()?;
        let listing = ["--literal-pathspecs", "ls-files", "--"].map(OsStr::new);
        Some(
            !changes.is_empty()
                || self.git(listing.into_iter().chain([spec.as_os_str()])).ok()?.is_empty(),
        )
    }
}
