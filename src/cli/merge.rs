//! `runner merge`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::{Failure, files, output};
use crate::analysis::shards::{self, Set};
use crate::analysis::tally::{Conclusion, Tally};
use crate::domain::run::{Run, Status};
use crate::domain::units::count;
use crate::report::templates::Templates;
use crate::report::text::{self, Page};
use crate::report::view::Summary;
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

    let offered: HashSet<_> = incoming.iter().map(|(_, info)| info.uuid.clone()).collect();
    files::check_database_name(&arguments.out)?;
    let out = Store::create(&arguments.out)?;
    let present = out.runs()?;
    let joined: HashSet<_> = present
        .iter()
        .map(|run| &run.info)
        .chain(incoming.iter().map(|(_, info)| info))
        .flat_map(|info| info.joins.clone())
        .collect();
    incoming.retain(|(_, info)| !joined.contains(&info.uuid));
    let mut known: HashMap<_, _> =
        present.into_iter().map(|run| (run.info.uuid, (run.info.id, run.info.status))).collect();
    let (mut added, mut completed) = (0, 0);
    for (store, info) in &incoming {
        let present = known.get(&info.uuid).copied();
        if present.is_some_and(|(_, status)| status == Status::Finished) {
            continue;
        }
        let mut run = store.load(info.id, Detail::Everything)?;
        match present {
            None => {
                out.add_runs([&mut run])?;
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
    let mut conclusion = join_shards(&out, &arguments.out, &mut page)?;
    page.line(&format!(
        "Added {}{completed}; {} now holds {}",
        count(added, "run"),
        arguments.out.display(),
        out.runs()?.len()
    ));
    // Merging the same shards again gives the same answer.
    for run in
        out.runs()?.iter().filter(|run| run.info.joins.iter().any(|shard| offered.contains(shard)))
    {
        let run = out.load(run.info.id, Detail::Figures)?;
        conclusion = conclusion.max(Tally::of(&run).conclusion(&run));
    }
    output::print(&page.finish())?;
    Ok(conclusion)
}

/// Replaces each complete set of shards with one run, and reports on that.
fn join_shards(store: &Store, database: &Path, page: &mut Page) -> Result<Conclusion, Failure> {
    let (runs, mut conclusion) = (store.runs()?, Conclusion::Passed);
    for Set { shards } in shards::sets(&runs).into_iter().rev() {
        let (present, count): (Vec<_>, _) = (shards.iter().flatten().collect(), shards.len());
        let name = &present[0].experiment;
        if present.len() < count {
            let missing: Vec<_> = (1..=count)
                .filter(|index| shards[index - 1].is_none())
                .take(20)
                .map(|index| format!("{index}/{count}"))
                .collect();
            output::say(&format!(
                "warning: `{name}` is not joined or judged, for want of a finished shard {} of the same spec, commit, flags and kind of device",
                missing.join(", ")
            ));
            if present.iter().any(|shard| shard.info.strict) {
                conclusion = conclusion.max(Conclusion::Failed);
            }
            continue;
        }
        let loaded = present
            .iter()
            .map(|shard| store.load(shard.info.id, Detail::Everything))
            .collect::<Result<_, _>>()?;
        let mut run = shards::join(loaded).ok_or_else(|| {
            Failure::with_hint(
                format!("the shards of `{name}` have different targets or cases"),
                "run them all with the same flags",
            )
        })?;
        store.add_runs([&mut run])?;
        conclusion = conclusion.max(Tally::of(&run).conclusion(&run));
        text::summary(&Summary::brief(&run), page);
        page.heading(&format!("Joined {count} shards into run #{}", run.info.id));
        files::write_reports(&run.into(), store, &Templates::new(None)?, database, None)?;
    }
    Ok(conclusion)
}

fn progress(run: &Run) -> (usize, Status) {
    (run.records().count(), run.info.status)
}
