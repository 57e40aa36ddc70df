//! The binaries of users' crates that have been built, so that none is built twice.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;

use crate::domain::case::DeviceKind;

/// Its clones share their binaries, so several sessions can use one.
pub type Builds = Rc<RefCell<HashMap<CrateBuild, PathBuf>>>;

/// Everything that decides a crate's binary.
#[derive(PartialEq, Eq, Hash)]
pub struct CrateBuild {
    /// Present if the crate is that commit's own. `folder` is then relative to the commit's top.
    pub commit: Option<String>,
    pub folder: PathBuf,
    pub bin: Option<String>,
    pub features: Vec<String>,
    pub device: DeviceKind,
}
