//! The charts of the HTML report. Each file picks the values for one topic, and `layout` places them.

mod batch_sizes;
mod breakdown;
mod fragments;
mod history;
mod layout;
mod memory_curves;
mod precisions;
mod training_step;
mod values;

pub use self::history::History;
pub use self::layout::Chart;
use crate::domain::run::{Entry, Run};

/// Every chart that one model's cases have figures for, in the report's order.
pub fn of_model(run: &Run, entries: &[Entry], history: &History) -> Vec<Chart> {
    let compared = precisions::cases_to_compare(entries);
    let charts = [
        batch_sizes::peak_memory(entries, run.experiment.target.as_ref()),
        batch_sizes::throughput_against_latency(entries),
        precisions::memory(&compared),
        precisions::latency(&compared),
        precisions::trade_off(&compared),
        breakdown::chart(entries),
        training_step::chart(entries),
        memory_curves::over_steps(entries),
        memory_curves::over_context(entries),
        fragments::cosine(entries),
        fragments::perplexity(entries),
        history::chart(entries, history),
    ];
    charts.into_iter().flatten().collect()
}
