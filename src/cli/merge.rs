//! `runner merge`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::{Failure, files, output};
use crate::analysis::shards::{self, ShardSet, are_alike};
use crate::analysis::tally::{Conclusion, Tally};
use crate::domain::run::{Listing, Run, Status};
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
        incoming.extend(store.runs()?.into_iter().map(|run| (store, run)));
    }
    incoming.sort_by(|(_, a), (_, b)| a.info.started_at.cmp(&b.info.started_at));
    files::check_database_name(&arguments.out)?;
    let (out, mut page) = (Store::create(&arguments.out)?, output::page());
    let (added, completed) = copy(&incoming, &out)?;
    join_shards(&out, &arguments.out, &mut page)?;
    let conclusion = judge_shards(&incoming, &out)?;
    let completed =
        if completed > 0 { format!(" and brought {completed} up to date") } else { String::new() };
    page.line(&format!(
        "Added {}{completed}; {} now holds {}",
        count(added, "run"),
        arguments.out.display(),
        out.runs()?.len()
    ));
    output::print(&page.finish())?;
    Ok(conclusion)
}

/// Gives how many runs were added, and how many were brought up to date.
fn copy(incoming: &[(&Store, Listing)], out: &Store) -> Result<(usize, usize), Failure> {
    let (present, offered) = (out.runs()?, || incoming.iter().map(|(_, run)| run));
    let joined: HashSet<_> =
        present.iter().chain(offered()).flat_map(|run| &run.info.joins).collect();
    let mut known: HashMap<_, _> =
        present.iter().map(|run| (&run.info.uuid, (run.info.id, run.info.status))).collect();
    // A shard that has been joined is needed again only to go with another that was run anew.
    let anew: Vec<_> = offered()
        .filter(|run| {
            run.info.shard.is_some()
                && !joined.contains(&run.info.uuid)
                && !known.contains_key(&run.info.uuid)
        })
        .collect();
    let is_needed = |run: &Listing| {
        let mut alike = anew.iter().filter(|other| are_alike(run, other)).peekable();
        !joined.contains(&run.info.uuid)
            || (alike.peek().is_some() && alike.all(|other| other.info.shard != run.info.shard))
    };
    let (mut added, mut completed) = (0, 0);
    for (store, Listing { info, .. }) in incoming.iter().filter(|(_, run)| is_needed(run)) {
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
                out.update_run(&run)?;
                completed += 1;
            }
            Some(_) => continue,
        }
        known.insert(&info.uuid, (run.info.id, run.info.status));
    }
    Ok((added, completed))
}

fn progress(run: &Run) -> (usize, Status) {
    (run.records().count(), run.info.status)
}

/// Replaces each complete set of shards with one run, and reports on that.
fn join_shards(store: &Store, database: &Path, page: &mut Page) -> Result<(), Failure> {
    let runs = store.runs()?;
    for set in shards::sets(&runs)
        .into_iter()
        .rev()
        .filter_map(|ShardSet { shards }| shards.into_iter().collect::<Option<Vec<_>>>())
    {
        let loaded = set
            .iter()
            .map(|shard| store.load(shard.info.id, Detail::Everything))
            .collect::<Result<_, _>>()?;
        let mut run = shards::join(loaded).ok_or_else(|| {
            Failure::with_hint(
                format!("the shards of `{}` have different targets or cases", set[0].experiment),
                "run them all with the same flags",
            )
        })?;
        store.add_runs([&mut run])?;
        text::summary(&Summary::brief(&run), page);
        page.heading(&format!("Joined {} into run #{}", count(set.len(), "shard"), run.info.id));
        files::write_reports(&run.into(), store, &Templates::new(None)?, database, None)?;
    }
    Ok(())
}

/// For each experiment among the inputs, what became of its newest shard. So merging again gives the same answer.
fn judge_shards(incoming: &[(&Store, Listing)], out: &Store) -> Result<Conclusion, Failure> {
    let (runs, mut seen, mut conclusion) = (out.runs()?, HashSet::new(), Conclusion::Passed);
    let shards = incoming.iter().rev().filter_map(|(_, run)| Some((run, run.info.shard?)));
    for (newest, shard) in shards.filter(|(run, _)| seen.insert((&run.experiment, run.info.device)))
    {
        if let Some(joined) = runs.iter().rfind(|run| run.info.joins.contains(&newest.info.uuid)) {
            let run = out.load(joined.info.id, Detail::Figures)?;
            conclusion = conclusion.max(Tally::of(&run).conclusion(&run));
            continue;
        }
        let finished =
            runs.iter().filter(|run| run.info.status == Status::Finished && are_alike(run, newest));
        let there: HashSet<_> = finished.filter_map(|run| Some(run.info.shard?.index)).collect();
        let missing: Vec<_> = (1..=shard.count)
            .filter(|index| !there.contains(index))
            .take(20)
            .map(|index| format!("{index}/{}", shard.count))
            .collect();
        output::say(&format!(
            "warning: `{}` is not joined or judged, for want of a finished shard {} of the same spec, commit, flags and kind of device",
            newest.experiment,
            missing.join(", ")
        ));
        conclusion = conclusion.max(if newest.info.strict {
            Conclusion::Failed
        } else {
            Conclusion::Passed
        });
    }
    Ok(conclusion)
}
