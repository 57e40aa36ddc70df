//! One task of a Slurm array: it runs its share of the cases on its node, and writes a file for each.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Failure;
use super::devices::{self, Choice, Needs};
use crate::analysis::tally::Conclusion;
use crate::domain::case::{Case, DeviceKind};
use crate::domain::experiment::Experiment;
use crate::executor::{Assignment, Setup};
use crate::slurm::folder::{Folder, read_json, write_json};
use crate::sys;

pub const COMMAND: &str = "__task";

/// What one job array has to do.
#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub experiment: Experiment,
    pub device: DeviceKind,
    pub needs: Needs,
    /// How many tasks the cases are dealt to.
    pub tasks: usize,
    /// Each with its position in the run.
    pub cases: Vec<(usize, Case, Setup)>,
}

#[derive(clap::Parser)]
pub struct Arguments {
    orders: PathBuf,
    index: usize,
}

pub fn main(arguments: &Arguments) -> Result<Conclusion, Failure> {
    sys::catch_interrupts();
    let cannot = |error| {
        Failure::new(format!("cannot use the run's folder, which every node has to share: {error}"))
    };
    let (orders, folder): (Orders, _) = (
        read_json(&arguments.orders).map_err(cannot)?,
        Folder(arguments.orders.with_file_name("")),
    );
    // Slurm shows a task only the cards that it was given.
    let choice = if orders.device == DeviceKind::Cpu { Choice::Cpu } else { Choice::Cuda(vec![0]) };
    let fleet = devices::choose(&choice, orders.needs)?.fleet;
    for (position, case, setup) in orders.cases.iter().skip(arguments.index).step_by(orders.tasks) {
        // A task that Slurm has started again keeps what it had finished.
        if folder.result(*position).exists() {
            continue;
        }
        let record =
            fleet.run(&fleet.lanes[0], Assignment::new(&orders.experiment, case, setup))?;
        // Slurm signals a cancelled task's processes one by one, so a worker can die before this hears of it.
        if record.outcome.is_fault() {
            std::thread::sleep(std::time::Duration::from_secs(1));
            if sys::interrupted() {
                return Err(Failure::Interrupted);
            }
        }
        write_json(&folder.result(*position), &record).map_err(cannot)?;
    }
    Ok(Conclusion::Passed)
}
