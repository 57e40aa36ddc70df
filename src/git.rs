//! The one place that runs git. An error is the text that git printed.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Changes to files of these types are results or prose, which no case runs.
const NOT_CODE: [&str; 3] = ["md", "html", "db"];

/// The user's settings that would make a checkout partial, or touch their repository.
const CHECKOUT_SETTINGS: [&str; 4] = [
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
];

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

    fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.arg("--no-optional-locks").arg("-C").arg(&self.folder).stdin(Stdio::null());
        // Inside a hook, these name the hook's repository and index, whatever folder is given.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
            git.env_remove(name);
        }
        git
    }

    /// The full id of the commit that a revision names.
    pub fn commit(&self, revision: &str) -> Option<String> {
        let mut git = self.git();
        git.args(["rev-parse", "--verify", "--quiet", "--end-of-options"]);
        run(git.arg(format!("{revision}^{{commit}}"))).ok()
    }

    /// A line for each commit that the arguments select: its id, its parents' ids, a colon and its
    /// subject. Each commit comes before its parents.
    pub fn log(&self, arguments: &[&str]) -> Result<String, String> {
        let mut git = self.git();
        git.args(["log", "--topo-order", "--no-show-signature", "--format=%H %P:%s"]);
        run(git.args(arguments).arg("--"))
    }

    /// The top of the working tree.
    pub fn root(&self) -> Result<PathBuf, String> {
        run(self.git().args(["rev-parse", "--show-toplevel"])).map(PathBuf::from)
    }

    /// Writes a commit's files into `scratch`, and gives the folder that holds them. Unlike
    /// `git worktree`, this changes nothing in the repository, so even a kill leaves no trace there.
    pub fn check_out(&self, commit: &str, scratch: &Path) -> Result<PathBuf, String> {
        let tree = scratch.join("tree");
        std::fs::create_dir(&tree).map_err(|error| error.to_string())?;
        let git_folder = run(self.git().args(["rev-parse", "--absolute-git-dir"]))?;

        let mut git = Self::at(&tree).git();
        git.env("GIT_DIR", git_folder);
        git.env("GIT_WORK_TREE", &tree);
        git.env("GIT_INDEX_FILE", scratch.join("index"));
        for setting in CHECKOUT_SETTINGS {
            git.args(["-c", setting]);
        }
        run(git.args(["read-tree", "--reset", "-u", "--no-recurse-submodules", commit]))?;
        Ok(tree)
    }

    /// The changes to tracked code, as a diff whose text no setting of the user's changes.
    pub fn uncommitted_changes(&self) -> Option<String> {
        let mut git = self.git();
        git.args(["diff-index", "--patch", "--full-index", "HEAD", "--", ":/"]);
        for extension in NOT_CODE {
            git.arg(format!(":(top,exclude)*.{extension}"));
        }
        run(&mut git).ok()
    }

    /// Whether a tracked file has changed, or the spec is not tracked. Other untracked files, such
    /// as the results of the last run, do not count.
    pub fn is_dirty(&self, spec: &Path) -> Option<bool> {
        let changes =
            run(self.git().args(["status", "--porcelain", "--untracked-files=no"])).ok()?;
        let spec = spec.canonicalize().ok()?;
        if !changes.is_empty() {
            return Some(true);
        }
        let tracked = run(self.git().args(["--literal-pathspecs", "ls-files", "--"]).arg(spec));
        Some(tracked.ok()?.is_empty())
    }
}

/// Runs git to its end, and gives its standard output.
fn run(git: &mut Command) -> Result<String, String> {
    let output = git.output().map_err(|error| format!("cannot run git: {error}"))?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).trim_end().into());
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
}
