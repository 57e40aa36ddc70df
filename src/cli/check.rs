//! `runner check`.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::arguments::SpecArguments;
use super::output::{self, ListFormat};
use crate::analysis::tally::Conclusion;
use crate::domain::case::{Case, DeviceKind};
use crate::domain::experiment::Experiment;
use crate::domain::named::Named;
use crate::domain::units::count;
use crate::error::Result;
use crate::report::cases::{CaseColumn, case_cells};
use crate::report::table::{Cell, Table};
use crate::report::text::Page;
use crate::secrets::Secrets;
use crate::session::{DevicePlan, SpecFile};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    spec: SpecArguments,
    /// List the cases of this device only: cpu, cuda or virtual [default: those of cpu and cuda]
    #[arg(long, value_parser = parse_device)]
    device: Option<DeviceKind>,
    /// The list's form
    #[arg(long, value_enum, ignore_case = true, default_value = "text")]
    format: ListFormat,
}

fn parse_device(text: &str) -> std::result::Result<DeviceKind, &'static str> {
    DeviceKind::parse(text).ok_or("use cpu, cuda or virtual")
}

/// A case, and the devices on which a run would have it.
struct ListedCase<'a> {
    case: &'a Case,
    devices: Vec<&'static str>,
}

pub fn main(arguments: &Arguments) -> Result<Conclusion> {
    let file = SpecFile::load(&arguments.spec.spec, &arguments.spec.set)?;
    let devices = match arguments.device {
        Some(device) => vec![device],
        None => vec![DeviceKind::Cuda, DeviceKind::Cpu],
    };
    let secrets = Secrets::of_spec(&file.text, &arguments.spec.set);
    let mut plans =
        file.plans(&devices, &arguments.spec.only).map_err(|error| error.masked(&secrets))?;
    secrets.mask_cases(plans.iter_mut().flat_map(|it| &mut it.plan.cases));
    let experiment = &file.spec.experiment;
    match arguments.format {
        ListFormat::Text => output::print_page(text_page(experiment, &plans))?,
        ListFormat::Json => output::print_json(&json_document(experiment, &plans))?,
    }
    Ok(Conclusion::Passed)
}

/// Each case once, however many of the plans have it.
fn list_cases(plans: &[DevicePlan]) -> Vec<ListedCase<'_>> {
    let mut listed: Vec<ListedCase> = Vec::new();
    let mut positions = HashMap::new();
    for DevicePlan { device, plan } in plans {
        for case in &plan.cases {
            let position = *positions.entry(case.key()).or_insert(listed.len());
            if position == listed.len() {
                listed.push(ListedCase { case, devices: Vec::new() });
            }
            listed[position].devices.push(device.name());
        }
    }
    listed
}

fn json_document(experiment: &Experiment, plans: &[DevicePlan]) -> Value {
    let mut cases = Vec::new();
    for ListedCase { case, devices } in list_cases(plans) {
        cases.push(json!({
            "model": case.model(),
            "kind": case.definition.kind,
            "params": case.definition.params,
            "precision": case.precision,
            "mode": case.mode,
            "batch_size": case.batch_size,
            "in_runs_on": devices,
        }));
    }
    json!({ "experiment": experiment.name, "cases": cases })
}

fn text_page(experiment: &Experiment, plans: &[DevicePlan]) -> Page {
    let table = Table::of(list_cases(plans), usize::MAX, |listed| {
        let mut row = case_cells(listed.case, CaseColumn::ALL);
        row.push(("In a run on", Cell::text(listed.devices.join(", "))));
        row
    });
    let mut counts = vec![
        count(experiment.models.len(), "model"),
        count(experiment.thresholds.len(), "threshold"),
    ];
    for DevicePlan { device, plan } in plans {
        counts.push(format!("{} on {device}", count(plan.cases.len(), "case")));
    }
    let mut page = Page::default();
    page.table(&table);
    page.heading(&format!("{} is valid: {}", experiment.name, counts.join(", ")));
    page
}
