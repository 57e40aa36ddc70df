//! The point in a session after which only the workers get a secret.

use std::sync::Arc;

use super::side::{Side, Sides};
use crate::domain::case::{Definition, Params};
use crate::domain::run::by_definition;
use crate::executor::Setup;
use crate::secrets::Secrets;

/// Masks each run. The real values of its params move into its setups, which are never stored.
pub fn mask_runs(sides: &mut Sides<Side>) {
    for Side { run, setups, secrets, .. } in sides.iter_mut() {
        let real_definitions: Vec<Arc<Definition>> =
            by_definition(&run.entries).map(|group| group[0].case.definition.clone()).collect();
        secrets.mask_run(run);

        let mut position = 0;
        for (real, group) in real_definitions.iter().zip(by_definition(&run.entries)) {
            let shared = &mut setups[position..position + group.len()];
            position += group.len();
            let hidden = hidden_params(&real.params, &group[0].case.definition.params);
            if !hidden.is_empty() || shared[0].failure.is_some() {
                shared.fill(Arc::new(setup_with(&shared[0], hidden)));
            }
        }
    }
}

/// The real value of each param that masking has changed.
fn hidden_params(real: &Params, masked: &Params) -> Params {
    let mut hidden = Params::new();
    for (name, value) in real {
        if masked.get(name) != Some(value) {
            hidden.insert(name.clone(), value.clone());
        }
    }
    hidden
}

fn setup_with(prepared: &Setup, hidden: Params) -> Setup {
    let mut setup = prepared.clone();
    for (name, value) in hidden {
        setup.params.entry(name).or_insert(value);
    }
    // It may quote `HF_ENDPOINT`, and goes into a file if the cases run on a cluster.
    if let Some(failure) = &mut setup.failure {
        failure.reason = Secrets::of_process().mask_output(&failure.reason);
    }
    setup
}
