//! The table "This run": when it ran, from what, with which flags, and on which machines.

use super::machine::{comma_separated, describe_card, describe_card_state, describe_host};
use super::names::commit;
use crate::domain::machine::Machine;
use crate::domain::run::{Run, RunInfo};
use crate::report::table::{Cell, MAX_ROWS, Table};

struct Fact {
    name: &'static str,
    value: String,
}

#[derive(Default)]
struct Facts {
    list: Vec<Fact>,
}

pub fn facts(run: &Run) -> Table {
    let mut facts = Facts::default();
    facts.add_run(&run.info);
    for machine in run.machines() {
        facts.add_machine(machine);
    }
    Table::of(facts.list, MAX_ROWS, |fact| {
        vec![("Fact", Cell::text(fact.name)), ("Value", Cell::text(fact.value))]
    })
}

impl Facts {
    fn add_run(&mut self, info: &RunInfo) {
        let versions = format!("runner {}, candle {}", info.runner_version, info.candle_version);
        let variables: Vec<String> =
            info.environment.iter().map(|(name, value)| format!("{name}={value}")).collect();

        self.add("Run", format!("#{}, {} ({})", info.id, info.status, info.uuid));
        self.add_if_known("Label", info.label.clone());
        self.add("Started", info.started_at.clone());
        self.add_if_known("Ended", info.finished_at.clone());
        self.add("Spec", info.spec_path.clone());
        self.add_if_known("Commit", commit(info));
        self.add_if_known("Filters", comma_separated(&info.filters));
        self.add_if_known("Overrides", comma_separated(&info.overrides));
        self.add("Versions", versions);
        self.add_if_known("Environment", comma_separated(&variables));
    }

    fn add_machine(&mut self, machine: &Machine) {
        self.add_if_known("Host", describe_host(&machine.host));
        self.add("Device", machine.title());
        if let Some(gpu) = &machine.gpu {
            self.add("Card", describe_card(gpu));
            self.add_if_known("Card at the start", describe_card_state(gpu));
        }
    }

    fn add(&mut self, name: &'static str, value: String) {
        self.list.push(Fact { name, value });
    }

    fn add_if_known(&mut self, name: &'static str, value: Option<String>) {
        if let Some(value) = value {
            self.add(name, value);
        }
    }
}
