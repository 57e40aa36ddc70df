//! What `run` and `predict` share: plan, store, execute, judge, report.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::against::{self, AgainstArguments, Baseline};
use super::cluster::Cluster;
use super::devices::{Devices, Needs};
use super::output::{self, Format};
use super::preparation::{Preparer, Setups};
use super::spec_file::{SpecArguments, SpecFile};
use super::{Failure, execution, files, planning, resume, runs, summary};
use crate::analysis::diff::{Allowance, Diff};
use crate::analysis::tally::{Conclusion, Tally};
use crate::analysis::verdicts;
use crate::domain::preset::Preset;
use crate::domain::run::{Run, Shard, Status};
use crate::domain::units::count;
use crate::git::Repository;
use crate::kinds::Registry;
use crate::report::templates::Templates;
use crate::store::{Claims, Store};
use crate::sys;

#[derive(clap::Args)]
pub struct SessionArguments {
    #[command(flatten)]
    pub spec: SpecArguments,
    /// The database that the run is added to [default: results/<name>.db]
    #[arg(long, value_name = "FILE")]
    db: Option<PathBuf>,
    /// A name for the run
    #[arg(long, value_name = "NAME", value_parser = runs::label)]
    pub label: Option<String>,
    /// Fail on skipped and inconclusive verdicts too
    #[arg(long)]
    pub strict: bool,
    /// Finish the newest run of this spec that was cut short, if nothing has changed since
    #[arg(long)]
    resume: bool,
    /// Run only the Kth of N parts of the cases; `runner merge` joins the parts
    #[arg(long, value_name = "K/N", conflicts_with = "against")]
    pub shard: Option<Shard>,
    /// The summary's form
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: Format,
    /// Show no progress
    #[arg(long, short)]
    pub quiet: bool,
    #[command(flatten)]
    against: AgainstArguments,
}

/// The specs of a session, read and found valid.
pub struct Session<'a> {
    arguments: &'a SessionArguments,
    pub file: SpecFile,
    baseline: Option<Baseline>,
}

impl<'a> Session<'a> {
    /// `card` replaces the target's, on both sides.
    pub fn open(arguments: &'a SessionArguments, card: Option<&Preset>) -> Result<Self, Failure> {
        let mut file = SpecFile::load(&arguments.spec.spec, &arguments.spec.set)?;
        let mut baseline = arguments.against.baseline(&arguments.spec)?;
        if let Some(card) = card {
            file.spec.replace_card(card);
            baseline.iter_mut().for_each(|baseline| baseline.file.spec.replace_card(card));
        }
        Ok(Self { arguments, file, baseline })
    }

    pub fn needs(&self) -> Needs {
        let specs =
            || self.baseline.iter().map(|baseline| &baseline.file.spec).chain([&self.file.spec]);
        let catalog = Registry::built_in().catalog();
        let is_external =
            |name: &str| catalog.iter().any(|kind| kind.name == name && kind.traits.is_external);
        Needs {
            pins_a_gpu: specs().any(|spec| spec.pins_a_gpu()),
            is_all_external: specs()
                .flat_map(|spec| &spec.experiment.models)
                .all(|model| is_external(&model.kind)),
        }
    }

    /// With `on_cluster`, the devices only stand for Slurm's nodes.
    pub fn carry_out(&self, devices: &Devices, on_cluster: bool) -> Result<Conclusion, Failure> {
        let arguments = self.arguments;
        let (mut base, mut run) =
            planning::runs(arguments, &self.file, self.baseline.as_ref(), devices)?;
        run.info.hardware.take_if(|_| on_cluster);
        let allowance = base
            .as_ref()
            .map(|base| against::allowance(&arguments.against.allow, base, &run))
            .transpose()?
            .flatten();
        let database = arguments
            .db
            .clone()
            .unwrap_or_else(|| Path::new("results").join(format!("{}.db", run.experiment.name)));
        files::check_database_name(&database)?;
        let setups = self.prepare(base.as_mut(), &mut run, devices, on_cluster)?;

        let store = Store::create(&database)?;
        let claims = store.claims();
        self.begin(&store, &claims, base.as_mut(), &mut run)?;
        run.info.warnings.iter().for_each(|warning| output::say(&format!("warning: {warning}")));
        // A run that began on a cluster goes on there.
        let executed = if run.info.hardware.is_none() {
            let (needs, quiet) = (self.needs(), arguments.quiet);
            Cluster {
                arguments: &self.file.spec.slurm_arguments,
                needs,
                database: &database,
                store: &store,
                quiet,
            }
            .execute(&mut run, &setups[1])
        } else {
            execution::execute(
                base.as_mut(),
                &mut run,
                &setups,
                &devices.fleet,
                &store,
                &arguments.against,
                arguments.quiet,
            )
        };
        let stored =
            base.iter_mut().chain([&mut run]).try_for_each(|run| store.update_run(end(run)));
        match executed {
            Ok(()) | Err(Failure::Interrupted) => stored?,
            Err(failure) => return Err(failure),
        }
        self.conclude(base, run, allowance, &store, &database)
    }

    /// The setups of the baseline's run and of the working tree's. They decide each run's `code`.
    fn prepare(
        &self,
        base: Option<&mut Run>,
        run: &mut Run,
        devices: &Devices,
        on_cluster: bool,
    ) -> Result<[Setups; 2], Failure> {
        let spec = &self.arguments.spec.spec;
        let spec =
            spec.canonicalize().or_else(|_| std::path::absolute(spec)).map_err(Failure::new)?;
        let own = spec.parent().unwrap_or(&spec).to_owned();
        let within = |folders| Preparer {
            fleet: &devices.fleet,
            folders,
            is_for_a_cluster: on_cluster,
            quiet: self.arguments.quiet,
            built: Default::default(),
        };
        let new = within(vec![own.clone()]).of(run)?;
        let uncommitted = run
            .info
            .git_dirty
            .filter(|&is_dirty| is_dirty)
            .and_then(|_| Repository::holding(&spec).uncommitted());
        run.info.code = Some(resume::code_digest(
            uncommitted.as_deref().filter(|changes| !changes.is_empty()),
            &new,
        ));
        let base = base
            .zip(self.baseline.as_ref())
            .map(|(run, baseline)| within(vec![baseline.folder.clone(), own]).of(run));
        Ok([base.transpose()?.unwrap_or_default(), new])
    }

    /// Stores the runs, or under `--resume` replaces them with the stored ones.
    fn begin(
        &self,
        store: &Store,
        claims: &Claims,
        mut base: Option<&mut Run>,
        run: &mut Run,
    ) -> Result<(), Failure> {
        if claims.are_held_by_others() {
            output::say(
                "warning: another run is writing to this database. Both are stored, but on one machine they disturb each other's timings",
            );
        }
        let is_resumed =
            self.arguments.resume && resume::adopt(store, claims, base.as_deref_mut(), run)?;
        if self.arguments.resume && !self.arguments.quiet {
            output::say(&match is_resumed {
                true => format!(
                    "Resuming run #{}, with {} left",
                    run.info.id,
                    count(run.missing().count(), "case")
                ),
                false => "No run is left unfinished, so a new one starts".into(),
            });
        }
        if !is_resumed {
            store.add_runs(base.into_iter().chain([&mut *run]))?;
            claims.take(run.info.id);
        }
        Ok(())
    }

    fn conclude(
        &self,
        base: Option<Run>,
        run: Run,
        allowance: Option<Allowance>,
        store: &Store,
        database: &Path,
    ) -> Result<Conclusion, Failure> {
        let (run, templates) = (Arc::new(run), Templates::new(None)?);
        let reports = files::write_reports(&run, store, &templates, database, None);
        let diff = base.as_ref().map(|base| Diff::new(base, &run, allowance.as_ref()));
        summary::print(&run, diff.as_ref(), &templates, self.arguments.format)?;
        let reports: Vec<_> = reports?.iter().map(|path| path.display().to_string()).collect();
        if !self.arguments.quiet {
            let ids: Vec<_> =
                base.iter().chain([&*run]).map(|run| format!("run #{}", run.info.id)).collect();
            output::say(&format!(
                "Stored {} in {}, and wrote {}",
                ids.join(" and "),
                database.display(),
                reports.join(" and ")
            ));
        }
        Ok(match Tally::of(&run).conclusion(&run) {
            // Nobody asked for that: a cluster lost some of its tasks.
            Conclusion::Interrupted if !sys::interrupted() => Conclusion::Broken,
            own => own.max(diff.map_or(Conclusion::Passed, |diff| diff.conclusion())),
        })
    }
}

fn end(run: &mut Run) -> &Run {
    if run.info.status != Status::Finished {
        run.info.status =
            if run.missing().next().is_none() { Status::Finished } else { Status::Interrupted };
        run.info.finished_at = Some(planning::now());
    }
    run.judgements = verdicts::judge(run);
    run
}
