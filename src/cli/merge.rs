//! `runner merge`.

use std::collections::HashMap;
use std::path::PathBuf;

use super::{Failure, output};
use crate::analysis::tally::Conclusion;
use crate::domain::run::{Run, Status};
use crate::domain::units::count;
use crate::store::{Detail, Store};

#[derive(clap::Args)]
pub struct Arguments {
    /// The database to add to, which is created if need be
    out: PathBuf,
    /// The databases to take runs from
    #[arg(required = true)]
    inputs: Vec<PathBuf>,
}

pub fn main(arguments: &Arguments) -> Result<Conclusion, Failure> {
    // Every input has to open before the output is touched.
    let inputs =
        arguments.inputs.iter().map(|path| Store::open(path)).collect::<Result<Vec<_>, _>>()?;
    let mut incoming = Vec::new();
    for store in &inputs {
        incoming.extend(store.runs()?.into_iter().map(|run| (store, run.info)));
    }
    incoming.sort_by(|(_, a), (_, b)| a.started_at.cmp(&b.started_at));

    let out = Store::create(&arguments.out)?;
    let mut known: HashMap<_, _> = out
        .runs()?
        .into_iter()
        .map(|run| (run.info.uuid, (run.info.id, run.info.status)))
        .collect();
    let (mut added, mut completed) = (0, 0);
    for (store, info) in &incoming {
        let present = known.get(&info.uuid).copied();
        if present.is_some_and(|(_, status)| status == Status::Finished) {
            continue;
        }
        let mut run = store.load(info.id, Detail::Everything)?;
        match present {
            None => {
                out.add_run(&mut run)?;
                added += 1;
            }
            // The output has a copy from while the run was going.
            Some((id, _)) if progress(&run) > progress(&out.load(id, Detail::Figures)?) => {
                run.info.id = id;
                out.catch_up(&run)?;
                completed += 1;
            }
            Some(_) => continue,
        }
        known.insert(run.info.uuid, (run.info.id, run.info.status));
    }
    let completed =
        if completed > 0 { format!(" and brought {completed} up to date") } else { String::new() };
    let mut page = output::page();
    page.line(&format!(
        "Added {}{completed}; {} now holds {}",
        count(added, "run"),
        arguments.out.display(),
        known.len()
    ));
    output::print(&page.finish())?;
    Ok(Conclusion::Passed)
}

fn progress(run: &Run) -> (usize, Status) {
    (run.records().count(), run.info.status)
}
