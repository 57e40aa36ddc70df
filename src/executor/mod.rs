//! The parent's side of a case: it spawns a fresh worker, supervises it, and returns a record.
//! It never touches a device or the database.

mod assignment;
mod count_folder;
mod explanation;
mod file_watch;
mod fit;
mod fleet;
mod gpus;
mod halt;
mod host_budget;
mod host_shortage;
mod lane;
mod listener;
mod pairs;
mod process;
mod program_support;
mod record;
mod schedule;
mod search;
mod setup;
mod timing;
mod transcript;

pub use self::assignment::Assignment;
pub use self::file_watch::file_digest;
pub use self::fleet::Fleet;
pub use self::gpus::{GpuCheck, check_gpu, find_gpus};
pub use self::halt::Halt;
pub use self::host_budget::HostBudget;
pub use self::lane::Lane;
#[cfg(any(test, feature = "fuzz"))]
pub use self::listener::Listener;
pub use self::pairs::{Pair, PairedTimes};
pub use self::process::Launcher;
pub use self::program_support::ForkServers;
pub use self::schedule::{LaneEvent, schedule};
pub use self::setup::{PrepareError, Setup, prepare};
