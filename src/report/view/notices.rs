//! What a reader must know about a run before trusting its figures.

use crate::analysis::tally::Tally;
use crate::domain::case::DeviceKind;
use crate::domain::run::{Run, Status};
use crate::domain::units::count;
use crate::kinds;

const CPU_NOTICE: &str = "These figures are from a CPU, not a GPU. Memory is the host's, which only \
    approximates what a card would hold, and the speeds say nothing about a card.";

const PREDICTION_NOTICE: &str = "These figures are predicted, not measured: candle's CUDA code ran \
    against a driver that only counts allocations. The count leaves out the context, cuBLAS's \
    workspace and the pool's rounding, for which a target's overhead stands in. There are no timings.";

const PROGRAM_PREDICTION_NOTICE: &str = "These figures are predicted, not measured: each program ran \
    against a driver that only counts allocations. The count leaves out the context and the kernels' \
    code, for which a target's overhead stands in. There are no timings.";

const STEPS_NOTICE: &str = "A PyTorch script is stopped once it has made its `steps`. What it would do \
    later, such as a validation pass, is not counted.";

/// Those about the whole run. For a CPU or a prediction, the first says what such figures are worth.
pub fn caveats(run: &Run, tally: &Tally) -> Vec<String> {
    let mut notices = Vec::new();
    match run.info.device {
        DeviceKind::Cpu => notices.push(CPU_NOTICE.into()),
        DeviceKind::Virtual if has_predicted_programs(run) => {
            notices.push(PROGRAM_PREDICTION_NOTICE.into());
        }
        DeviceKind::Virtual => notices.push(PREDICTION_NOTICE.into()),
        DeviceKind::Cuda => {}
    }

    let mut traits = run.experiment.models.iter().map(|model| kinds::traits(&model.kind));
    if traits.any(|traits| traits.runs_python && traits.accepts_any_param) {
        notices.push(STEPS_NOTICE.into());
    }

    let status = run.info.status;
    if status != Status::Finished {
        let planned = count(tally.cases, "case");
        notices.push(format!("This run is {status}: {} of {planned} did not run.", tally.not_run));
    }

    let flags = run.info.changes().join(" ");
    if !flags.is_empty() {
        notices.push(format!("This is not the whole spec as written: the run had {flags}."));
    }

    notices.extend_from_slice(&run.info.warnings);
    notices
}

fn has_predicted_programs(run: &Run) -> bool {
    let mut models = run.experiment.models.iter();
    models.any(|model| {
        let traits = kinds::traits(&model.kind);
        model.asks_for_prediction || (traits.is_external && traits.unpredictable.is_none())
    })
}
