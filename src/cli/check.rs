//! `runner check`.

use std::collections::HashSet;

use serde_json::json;

use super::Failure;
use super::output::{self, ListFormat};
use super::spec_file::{SpecArguments, SpecFile};
use crate::analysis::tally::Conclusion;
use crate::domain::case::{Case, DeviceKind};
use crate::domain::named::Named;
use crate::domain::units::count;
use crate::report::cases::identity;
use crate::report::table::{Cell, Table};
use crate::spec::Plan;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    spec: SpecArguments,
    /// List the cases of this device only: cpu, cuda or virtual [default: those of cpu and cuda]
    #[arg(long, value_parser = device)]
    device: Option<DeviceKind>,
    /// The list's form
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: ListFormat,
}

fn device(text: &str) -> Result<DeviceKind, &'static str> {
    DeviceKind::parse(text).ok_or("use cpu, cuda or virtual")
}

pub fn main(arguments: &Arguments) -> Result<Conclusion, Failure> {
    let file = SpecFile::load(&arguments.spec.spec, &arguments.spec.set)?;
    let devices =
        arguments.device.map_or(vec![DeviceKind::Cuda, DeviceKind::Cpu], |device| vec![device]);
    let (mut plans, mut refusal): (Vec<(DeviceKind, Plan)>, _) = (Vec::new(), None);
    for device in devices {
        match file.plan(device, &arguments.spec.only) {
            Ok(plan) => plans.push((device, plan)),
            Err(failure) => refusal = refusal.or(Some(failure)),
        }
    }
    if let Some(failure) = refusal.filter(|_| plans.is_empty()) {
        return Err(failure);
    }
    let keys: Vec<HashSet<_>> =
        plans.iter().map(|(_, plan)| plan.cases.iter().map(Case::key).collect()).collect();
    let runs_on = |case: &Case| -> Vec<&str> {
        let key = case.key();
        plans
            .iter()
            .zip(&keys)
            .filter(|(_, keys)| keys.contains(&key))
            .map(|((device, _), _)| device.name())
            .collect()
    };
    let mut listed = HashSet::new();
    let cases =
        plans.iter().flat_map(|(_, plan)| &plan.cases).filter(|case| listed.insert(case.key()));

    let experiment = &file.spec.experiment;
    if let ListFormat::Json = arguments.format {
        let case = |case: &Case| {
            json!({
                "model": case.model(), "kind": case.definition.kind, "params": case.definition.params,
                "precision": case.precision, "mode": case.mode, "batch_size": case.batch_size, "in_runs_on": runs_on(case),
            })
        };
        output::print_json(
            &json!({ "experiment": experiment.name, "cases": cases.map(case).collect::<Vec<_>>() }),
        )?;
        return Ok(Conclusion::Passed);
    }
    let table = Table::of(cases, usize::MAX, |case| {
        [identity(Some(case)), vec![("In a run on", Cell::text(runs_on(case).join(", ")))]].concat()
    });
    let mut page = output::page();
    page.table(&table, true);
    let counts: Vec<_> = plans
        .iter()
        .map(|(device, plan)| format!("{} on {device}", count(plan.cases.len(), "case")))
        .collect();
    page.heading(&format!(
        "{} is valid: {}, {}, {}",
        experiment.name,
        count(experiment.models.len(), "model"),
        count(experiment.thresholds.len(), "threshold"),
        counts.join(", "),
    ));
    output::print(&page.finish())?;
    Ok(Conclusion::Passed)
}
