//! What to tell the author of a threshold whose metric its cases cannot give.

use crate::domain::case::{Case, Mode};
use crate::domain::experiment::Experiment;
use crate::domain::metric::Metric;
use crate::domain::named::Named;

/// The first of these that has the wanted unit, and that the case gives, is the one to use.
const GENERAL_METRICS: [Metric; 4] =
    [Metric::PeakMemory, Metric::ProcessMemory, Metric::Latency, Metric::Throughput];

/// What would make `case` give the metric, or else which metric to use.
pub fn remedy(experiment: &Experiment, case: &Case, metric: &str) -> String {
    let built_in = Metric::parse(metric);
    let in_training = Case { mode: Mode::Training, ..case.clone() };
    let gives = |metric: Metric| experiment.can_give(case, metric.name());
    let needed = match built_in {
        Some(metric) if Metric::OF_A_SEARCH.contains(&metric) => Some("`max_batch = true`"),
        Some(Metric::LargestValue) => Some("a `largest` search"),
        _ if experiment.can_give(&in_training, metric) => Some("the mode `training`"),
        Some(Metric::HeldOutLoss | Metric::TrainingTime) => Some("training, and `train_steps`"),
        Some(Metric::Perplexity | Metric::Top1Agreement | Metric::KlDivergence)
            if gives(Metric::ContextMemory) =>
        {
            Some("a `text`")
        }
        _ => None,
    };
    if let Some(needed) = needed {
        return format!("it needs {needed}");
    }

    let kind = &case.definition.kind;
    let has_unit = |other: &Metric| built_in.is_some_and(|wanted| wanted.unit() == other.unit());
    if let Some(other) = GENERAL_METRICS.into_iter().filter(has_unit).find(|&other| gives(other)) {
        return format!("for the kind `{kind}`, use `{}`", other.name());
    }
    let model = experiment.model(case.model());
    let metrics = model.and_then(|model| model.metrics.get(&case.mode));
    format!("the kind `{kind}` gives {}", metrics.map(|names| names.join(", ")).unwrap_or_default())
}
