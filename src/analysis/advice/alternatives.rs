//! For a case that is short of memory: which cases of the run are safe instead, and at what cost.

use crate::domain::case::{Case, show};
use crate::domain::metric::{Measurement, Metric};
use crate::domain::record::Outcome;
use crate::domain::run::{Entry, Run};
use crate::domain::target::Fit;
use crate::domain::units::Unit;
use crate::kinds;

/// At most this many safe variants are described. The rest are only counted.
const MAX_DESCRIBED_VARIANTS: usize = 5;

/// Whether a case ran with memory to spare. Absent for a search, for a case without a result, and for
/// one that has only host memory.
pub fn is_safe(run: &Run, entry: &Entry) -> Option<bool> {
    let record = entry.record.as_ref()?;
    if !record.outcome.is_result() || entry.case.is_search() {
        return None;
    }
    if record.outcome == Outcome::Ok && record.has_only_host_memory() {
        return None;
    }
    let fit = record.fit(run.experiment.target.as_ref());
    Some(record.outcome == Outcome::Ok && fit.is_none_or(|fit| fit == Fit::Safe))
}

/// Whether `other` is the same network doing the same work. It may differ in its precision, and in
/// the params that its kind declares as memory savers.
pub fn is_variant(case: &Case, other: &Case) -> bool {
    if case.mode != other.mode
        || case.batch_size != other.batch_size
        || case.definition.kind != other.definition.kind
    {
        return false;
    }
    let traits = kinds::traits(&case.definition.kind);
    case.definition.params.iter().all(|(name, value)| {
        traits.saves_memory_with(name) || other.definition.params.get(name) == Some(value)
    })
}

/// The safe cases that could replace one that is not safe.
pub struct Alternatives<'a> {
    replaced: &'a Entry,
    /// The best first.
    pub safe_variants: Vec<&'a Entry>,
    /// Whether the run has any variant besides the case itself, safe or not.
    pub has_other_variants: bool,
    /// The same case at the largest smaller batch size that is safe.
    pub smaller_batch: Option<&'a Entry>,
}

impl<'a> Alternatives<'a> {
    /// `series` holds the case of `replaced` at every batch size.
    pub fn find(run: &'a Run, series: &'a [Entry], replaced: &'a Entry) -> Self {
        let case = &replaced.case;
        let variants: Vec<&Entry> =
            run.entries.iter().filter(|entry| is_variant(case, &entry.case)).collect();
        let has_other_variants = variants.len() > 1;

        let mut safe_variants = variants;
        safe_variants.retain(|entry| is_safe(run, entry) == Some(true));
        safe_variants.sort_by(|a, b| score(b).total_cmp(&score(a)));

        let smaller_batch = series
            .iter()
            .filter(|entry| entry.case.batch_size < case.batch_size)
            .filter(|entry| is_safe(run, entry) == Some(true))
            .max_by_key(|entry| entry.case.batch_size);
        Self { replaced, safe_variants, has_other_variants, smaller_batch }
    }

    /// One phrase for each alternative, such as "int8 (30 MiB, 80% of its throughput)".
    pub fn describe(&self) -> Vec<String> {
        let mut phrases = Vec::new();
        for variant in self.safe_variants.iter().take(MAX_DESCRIBED_VARIANTS) {
            let name = differences(&self.replaced.case, &variant.case);
            phrases.push(format!("{name} ({})", self.memory_and_speed(variant)));
        }
        if self.safe_variants.len() > MAX_DESCRIBED_VARIANTS {
            let rest = self.safe_variants.len() - MAX_DESCRIBED_VARIANTS;
            phrases.push(format!("{rest} more in the budget table"));
        }
        if let Some(smaller) = self.smaller_batch
            && let Some(batch_size) = smaller.case.batch_size
        {
            phrases.push(format!("batch {batch_size} ({})", self.memory_and_speed(smaller)));
        }
        phrases
    }

    fn memory_and_speed(&self, alternative: &Entry) -> String {
        let mut facts = Vec::new();
        if let Some(peak) = alternative.figure(Metric::PeakMemory) {
            facts.push(peak.text());
        }
        if let Some(throughput) = alternative.figure(Metric::Throughput) {
            facts.push(self.speed(alternative, throughput));
        }
        facts.join(", ")
    }

    /// An alternative's throughput, as a share of the replaced case's if that has one.
    fn speed(&self, alternative: &Entry, throughput: &Measurement) -> String {
        if let Some(reference) = self.replaced.figure(Metric::Throughput) {
            return format!("{} of its throughput", share(throughput, reference));
        }
        // A case that did not fit has no speed, so the largest batch that is safe stands in for it.
        if let Some(smaller) = self.smaller_batch
            && !std::ptr::eq(smaller, alternative)
            && let Some(batch_size) = smaller.case.batch_size
            && let Some(reference) = smaller.figure(Metric::Throughput)
        {
            return format!("{} of batch {batch_size}'s throughput", share(throughput, reference));
        }
        throughput.text()
    }
}

/// Higher for a better variant: the fastest, or in a prediction the smallest.
fn score(entry: &Entry) -> f64 {
    if let Some(throughput) = entry.figure(Metric::Throughput) {
        throughput.value
    } else if let Some(peak) = entry.figure(Metric::PeakMemory) {
        -peak.value
    } else {
        0.0
    }
}

/// What tells a variant from the case, such as "bf16 with checkpoint=true".
fn differences(case: &Case, variant: &Case) -> String {
    let mut differences = Vec::new();
    if variant.model() != case.model() {
        differences.push(variant.model().to_owned());
    }
    if variant.precision != case.precision {
        differences.push(variant.precision.to_string());
    }
    for (name, value) in &variant.definition.params {
        if case.definition.params.get(name) != Some(value) {
            differences.push(format!("{name}={}", show(value)));
        }
    }
    differences.join(" with ")
}

/// One figure as a percentage of another. A leading `≈` marks one from too few samples.
fn share(figure: &Measurement, reference: &Measurement) -> String {
    let mark = if figure.few_samples || reference.few_samples { "≈" } else { "" };
    format!("{mark}{}", Unit::Fraction.format(figure.value / reference.value))
}
