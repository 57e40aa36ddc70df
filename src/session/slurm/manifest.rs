//! What the submitter tells the tasks of one job array.

use serde::{Deserialize, Serialize};

use crate::domain::case::{Case, DeviceKind};
use crate::domain::experiment::Experiment;
use crate::executor::Setup;
use crate::secrets::Secrets;
use crate::session::devices::DeviceNeeds;

#[derive(Serialize, Deserialize)]
pub struct JobManifest {
    /// Names the source of the submitter. The tasks must be built from the same.
    pub program_fingerprint: String,
    pub experiment: Experiment,
    pub device: DeviceKind,
    pub needs: DeviceNeeds,
    /// How many tasks the cases are dealt to.
    pub tasks: usize,
    pub cases: Vec<ManifestCase>,
    /// What the tasks mask in their results. If there are any, the manifest is encrypted.
    pub secrets: Secrets,
}

#[derive(Serialize, Deserialize)]
pub struct ManifestCase {
    /// Its position in the run.
    pub position: usize,
    pub case: Case,
    pub setup: Setup,
}

impl JobManifest {
    /// The cases are dealt to the tasks in turn.
    pub fn cases_of_task(&self, index: usize) -> impl Iterator<Item = &ManifestCase> {
        self.cases.iter().skip(index).step_by(self.tasks)
    }
}
