//! From raw samples to the timing metrics.

use std::sync::Arc;

use crate::domain::measure::Measure;
use crate::domain::metric::{Gauge, Interval, Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::record::{Record, Repeat, Stop};
use crate::domain::source::{Method, Source};
use crate::domain::stats::Sorted;
use crate::domain::units::{Unit, seconds};

const STEPS: Source = Source::new(Method::Timed, "a monotonic clock around each synchronized step");
/// Each tail, with the fewest samples that can be expected to reach it.
const TAILS: [(Metric, f64, usize); 2] =
    [(Metric::LatencyP95, 0.95, 20), (Metric::LatencyP99, 0.99, 100)];

pub fn metrics(repeats: &[Repeat], measure: &Measure, batch_size: u64) -> Vec<Measurement> {
    let Some(all) = Sorted::new(repeats.iter().flat_map(|repeat| repeat.samples.iter().copied()))
    else {
        return Vec::new();
    };
    let too_few = (all.count() as u64) < measure.min_samples.max(2);
    let timed = |metric: Metric, value, interval, few_samples, source| Measurement {
        interval,
        few_samples,
        ..metric.measured(value, source)
    };
    let processes: Vec<_> = repeats.iter().map(|repeat| &*repeat.samples).collect();
    let Some(basis) = Sorted::independent(&processes) else { return Vec::new() };
    let (latency, interval) = (basis.median(), basis.interval(0.5));

    let mut figures = vec![timed(Metric::Latency, latency, Some(interval), too_few, STEPS)];
    for (metric, share, needed) in TAILS {
        let few_samples = too_few || all.count() < needed;
        figures.push(timed(
            metric,
            all.quantile(share),
            Some(all.interval(share)),
            few_samples,
            STEPS,
        ));
    }
    if interval.low > 0.0 {
        let cv = all.deviation().map(|deviation| deviation / all.mean());
        figures.extend(cv.map(|cv| timed(Metric::LatencyCv, cv, None, too_few, STEPS)));
        let items = batch_size as f64;
        let interval = Interval { low: items / interval.high, high: items / interval.low };
        let source = Source::new(Method::Derived, "the batch size over latency");
        figures.push(timed(Metric::Throughput, items / latency, Some(interval), too_few, source));
    }
    figures
}

/// A figure for each metric that the workload sampled: its median, or for memory its worst.
pub fn sampled(record: &Record, gauges: Vec<Arc<Gauge>>, measure: &Measure) -> Vec<Measurement> {
    let figure = |gauge: Arc<Gauge>| {
        let processes = record.samples(&gauge.metric);
        let (all, basis) = (Sorted::new(processes.concat())?, Sorted::independent(&processes)?);
        let is_memory = gauge.unit == Unit::Bytes;
        Some(Measurement {
            value: if is_memory { all.range().high } else { basis.median() },
            interval: (!is_memory && basis.count() > 1).then(|| basis.interval(0.5)),
            // How many values a user's metric needs is for the user to know.
            few_samples: Metric::parse(&gauge.metric).is_some()
                && (all.count() as u64) < measure.min_samples.max(2),
            gauge,
        })
    };
    gauges.into_iter().filter_map(figure).collect()
}

pub fn bandwidth_share(record: &Record) -> Option<Measurement> {
    let (speed, limit) =
        (record.get(Metric::DecodeTps.name())?, record.value(Metric::BandwidthTps)?);
    let share = |Interval { low, high }| Interval { low: low / limit, high: high / limit };
    Some(Measurement {
        interval: speed.interval.map(share),
        few_samples: speed.few_samples,
        ..Metric::BandwidthShare.measured(
            speed.value / limit,
            Source::new(Method::Derived, "decode_tps over bandwidth_tps"),
        )
    })
}

/// Flags a case whose warm-up or sampling was cut short.
pub fn note(repeats: &[Repeat], measure: &Measure) -> Option<String> {
    let is_cut = repeats
        .iter()
        .any(|repeat| repeat.stop == Stop::MaxTime || repeat.warmups < measure.warmup);
    is_cut.then(|| {
        format!(
            "warm-up or sampling was cut short by the max_time of {}",
            seconds(measure.max_time)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figure(metric: Metric, samples: &[&[f64]]) -> Measurement {
        let repeat = |samples: &&[f64]| Repeat::new(3, Stop::Steady, samples.to_vec()).unwrap();
        let figures =
            metrics(&samples.iter().map(repeat).collect::<Vec<_>>(), &Measure::default(), 8);
        figures.into_iter().find(|figure| figure.gauge.metric == metric.to_string()).unwrap()
    }

    #[test]
    fn repeats_are_judged_by_their_medians() {
        let samples: [&[f64]; 3] = [&[1.0; 50], &[2.0; 10], &[4.0; 10]];
        let latency = figure(Metric::Latency, &samples);
        assert_eq!((latency.value, latency.range()), (2.0, Interval { low: 1.0, high: 4.0 }));
        let throughput = figure(Metric::Throughput, &samples);
        assert_eq!((throughput.value, throughput.range()), (4.0, Interval { low: 2.0, high: 8.0 }));
    }

    #[test]
    fn each_figure_needs_enough_samples() {
        assert!(figure(Metric::Latency, &[&[1.0; 9]]).few_samples);
        assert!(!figure(Metric::Latency, &[&[1.0; 10]]).few_samples);
        assert!(!figure(Metric::LatencyP95, &[&[1.0; 20]]).few_samples);
        assert!(figure(Metric::LatencyP99, &[&[1.0; 20]]).few_samples);
    }
}
