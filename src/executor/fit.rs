//! The one place that decides whether a case fits, for every device.

use crate::domain::case::DeviceKind;
use crate::domain::machine::Machine;
use crate::domain::metric::Metric;
use crate::domain::record::{OomCause, Outcome, Record};
use crate::domain::source::{Method, Source};
use crate::domain::target::Target;
use crate::domain::units::bytes;

/// Where the allocator gives up. On a GPU the overhead is not known beforehand, so the pool gets
/// the whole target and [`judge`] has the last word.
pub fn allocator_limit(target: Option<&Target>, machine: &Machine) -> Option<u64> {
    let target = target?;
    match &machine.gpu {
        None => Some(target.memory.saturating_sub(target.overhead)),
        Some(gpu) => Some(target.memory).filter(|&limit| limit < gpu.memory),
    }
}

/// Why a case stopped when its heap would have grown to `needed` bytes.
pub fn heap_exhausted(
    needed: u64,
    target: Option<&Target>,
    machine: &Machine,
) -> (OomCause, String) {
    match target.filter(|_| machine.gpu.is_none()) {
        Some(target) if needed.saturating_add(target.overhead) > target.memory => (
            OomCause::Target,
            format!(
                "stopped at the limit, so its whole need is unknown: it had reached {}",
                excess(needed, target.overhead, "target", target.memory)
            ),
        ),
        _ => (
            OomCause::Host,
            format!(
                "needs at least {} of this machine's own memory, which is more than it has free",
                bytes(needed)
            ),
        ),
    }
}

fn excess(peak: u64, overhead: u64, holder: &str, memory: u64) -> String {
    let over = bytes(peak.saturating_add(overhead) - memory);
    let overhead =
        if overhead > 0 { format!(" plus {} of overhead", bytes(overhead)) } else { String::new() };
    format!("{}{overhead}, {over} over the {holder}'s {}", bytes(peak), bytes(memory))
}

/// Adds `target_share` to a case that ran, and makes it `oom` if it needs more than there is.
pub fn judge(record: &mut Record, target: Option<&Target>) {
    let overheads =
        (record.value(Metric::OverheadMemory), target.map_or(0, |target| target.overhead));
    let (peak, overhead, what) = match (record.value(Metric::PeakMemory), overheads) {
        _ if record.outcome != Outcome::Ok => return,
        (Some(peak), (Some(own), _)) => {
            (peak, own as u64, "peak_memory plus the process's measured overhead")
        }
        (Some(peak), (None, assumed)) => (peak, assumed, "peak_memory plus the target's overhead"),
        // What the system charges another program includes its overhead.
        (None, _) => match record.value(Metric::ProcessMemory) {
            Some(charged) => (charged, 0, "process_memory"),
            None => return,
        },
    };
    let need = peak as u64 + overhead;
    if let Some(target) = target {
        let kind = if record.machine.device() == DeviceKind::Virtual {
            Method::Predicted
        } else {
            Method::Derived
        };
        let source = Source::owned(kind, format!("{what}, over the target's memory"));
        record
            .measurements
            .push(Metric::TargetShare.measured(need as f64 / target.memory as f64, source));
    }
    let card = record.machine.gpu.as_ref().filter(|gpu| !gpu.is_virtual);
    let (cause, reason) = match (target, card) {
        (Some(target), _) if need > target.memory => {
            (OomCause::Target, excess(peak as u64, overhead, "target", target.memory))
        }
        // Windows and WSL2 let such a case run, slowly, instead of failing it.
        (_, Some(card)) if need > card.memory => (
            OomCause::Card,
            excess(peak as u64, overhead, "card", card.memory)
                + "; the driver spilled into system memory",
        ),
        _ => return,
    };
    record.oom_cause = Some(cause);
    (record.outcome, record.reason) = (Outcome::Oom, Some(format!("needs {reason}")));
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::domain::machine::{Gpu, Host};

    fn judged(card: u64, peak: f64, overhead: Option<f64>, target: Option<&Target>) -> Record {
        let machine =
            Machine { host: Host::default(), gpu: Some(Gpu { memory: card, ..Gpu::default() }) };
        let mut record = Record::without_figures(Outcome::Ok, None, Arc::new(machine));
        record
            .measurements
            .push(Metric::PeakMemory.measured(peak, Source::new(Method::Counted, "")));
        record.measurements.extend(
            overhead.map(|bytes| {
                Metric::OverheadMemory.measured(bytes, Source::new(Method::Counted, ""))
            }),
        );
        judge(&mut record, target);
        record
    }

    #[test]
    fn a_bigger_card_is_held_to_the_target_with_its_own_overhead() {
        let target = Target { overhead: 100, ..Target::of_memory(1000) };
        let exactly_full = judged(8000, 900.0, None, Some(&target));
        assert_eq!(
            (exactly_full.outcome, exactly_full.value(Metric::TargetShare)),
            (Outcome::Ok, Some(1.0))
        );
        assert_eq!(judged(8000, 900.0, Some(101.0), Some(&target)).outcome, Outcome::Oom);
    }

    #[test]
    fn spilling_into_system_memory_is_not_fitting() {
        let record = judged(1000, 990.0, Some(20.0), None);
        assert_eq!(record.outcome, Outcome::Oom);
        assert!(record.reason.unwrap().contains("spilled"));
    }
}
