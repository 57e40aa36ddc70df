//! Which charts a model gets.

mod axis;
mod fragments;
mod memory;
mod shapes;

use self::axis::Scale;
pub use self::shapes::Chart;
use self::shapes::{Dot, Group, Key, Plot};
use super::models::side_by_side;
use crate::domain::case::{Case, Mode};
use crate::domain::metric::{Measurement, Metric};
use crate::domain::named::Named;
use crate::domain::record::Outcome;
use crate::domain::run::{Entry, Point, Run, RunInfo, by_definition, by_mode, series};
use crate::domain::target::Target;
use crate::domain::units::{Unit, bytes};

/// How many colours the style sheet has.
const COLORS: usize = 8;

/// The peaks of a run and of those before it, for the history charts.
#[derive(Default)]
pub struct History {
    /// Oldest first.
    pub runs: Vec<RunInfo>,
    pub peaks: Vec<Point>,
}

/// `entries` are one model's.
pub fn of_model(run: &Run, entries: &[Entry], history: &History) -> Vec<Chart> {
    let compared =
        by_mode(entries).map(side_by_side).find(|entries| !entries.is_empty()).unwrap_or_default();
    let charts = [
        peaks(entries, run.experiment.target.as_ref()),
        speed(entries),
        precisions(
            "Memory",
            &compared,
            &[(Metric::WeightMemory, "weights"), (Metric::PeakMemory, "peak")],
        ),
        precisions("Latency", &compared, &[(Metric::Latency, "latency")]),
        memory::trade_off(&compared),
        memory::parts(entries),
        memory::timeline(entries),
        memory::residency(entries),
        memory::context(entries),
        fragments::cosine(entries),
        fragments::perplexity(entries),
        over_runs(entries, history),
    ];
    charts.into_iter().flatten().collect()
}

fn positive(entry: &Entry, metric: Metric) -> Option<&Measurement> {
    entry.record.as_ref()?.get(metric.name()).filter(|figure| figure.value > 0.0)
}

/// A line for each series. A precision keeps its colour, unless a sweep needs the colours too.
fn lines<'a>(
    entries: &'a [Entry],
    dots: impl Fn(&'a [Entry]) -> Vec<Dot>,
) -> impl Iterator<Item = (Key, Vec<Dot>)> {
    let is_swept = by_definition(entries).nth(1).is_some();
    let mut precisions = Vec::new();
    series(entries).enumerate().map(move |(index, series)| {
        let Case { definition, precision, mode, .. } = &series[0].case;
        let name = format!("{precision} {mode} {}", definition.variant()).trim_end().into();
        let place = precisions.iter().position(|known| known == precision).unwrap_or_else(|| {
            precisions.push(*precision);
            precisions.len() - 1
        });
        let color = if is_swept { index } else { place } % COLORS;
        (Key { name, color, dashed: *mode == Mode::Training }, dots(series))
    })
}

fn by_batch(series: &[Entry], dot: impl Fn(&Entry, u64) -> Option<Dot>) -> Vec<Dot> {
    let mut sized: Vec<_> =
        series.iter().filter_map(|entry| Some((entry.case.batch_size?, entry))).collect();
    sized.sort_by_key(|(size, _)| *size);
    sized.into_iter().filter_map(|(size, entry)| dot(entry, size)).collect()
}

/// The limits are drawn less the overhead, so that they apply to the peak itself.
fn peaks(entries: &[Entry], target: Option<&Target>) -> Option<Chart> {
    let room = |target: &Target, share: f64| share * target.memory as f64 - target.overhead as f64;
    let limits = target.into_iter().flat_map(|target| {
        [("limit", 1.0), ("tight up to", target.tight), ("safe up to", target.safe)]
            .map(|(name, share)| (room(target, share), name))
    });
    let dot = |entry: &Entry, size: u64| {
        let (peak, is_missing) =
            (positive(entry, Metric::PeakMemory), entry.record.as_ref()?.outcome == Outcome::Oom);
        let y = peak
            .map(|peak| peak.value)
            .or(target.filter(|_| is_missing).map(|target| room(target, 1.0)))?;
        let words: Vec<_> = peak
            .map(Measurement::text)
            .into_iter()
            .chain(is_missing.then(|| "does not fit".into()))
            .collect();
        Some(Dot {
            is_missing,
            ..Dot::new(size as f64, y, format!("{}: {}", entry.case, words.join(", ")))
        })
    };
    let plot = Plot {
        title: "Peak memory against batch size".into(),
        x_title: "batch size",
        x: (Scale::Logarithmic, Unit::Count),
        y: (Scale::Logarithmic, Unit::Bytes),
        names: Vec::new(),
        limits: limits
            .filter(|(room, _)| *room > 0.0)
            .map(|(room, name)| (room, format!("{name} {}", bytes(room as u64))))
            .collect(),
    };
    plot.draw(lines(entries, |series| by_batch(series, dot)))
}

fn speed(entries: &[Entry]) -> Option<Chart> {
    let dot = |entry: &Entry, _| {
        let (latency, throughput) =
            (positive(entry, Metric::Latency)?, positive(entry, Metric::Throughput)?);
        let text = format!("{}: {}, {}", entry.case, latency.text(), throughput.text());
        Some(Dot::new(latency.value, throughput.value, text))
    };
    let plot = Plot {
        title: "Throughput against latency".into(),
        x_title: "latency; a point for each batch size",
        x: (Scale::Logarithmic, Unit::Seconds),
        y: (Scale::Logarithmic, Unit::PerSecond),
        names: Vec::new(),
        limits: Vec::new(),
    };
    plot.draw(lines(entries, |series| by_batch(series, dot)))
}

fn precisions(what: &str, compared: &[&Entry], metrics: &[(Metric, &str)]) -> Option<Chart> {
    let Case { definition, mode, batch_size, .. } = &compared.first()?.case;
    let title =
        format!("{what} by precision: {mode}, batch {} {}", (*batch_size)?, definition.variant())
            .trim_end()
            .into();
    let key = |(index, (_, name)): (usize, &(Metric, &str))| Key {
        name: (*name).into(),
        color: COLORS - metrics.len() + index,
        dashed: false,
    };
    let group = |entry: &&Entry| {
        let value = |(metric, _): &(Metric, &str)| {
            positive(entry, *metric).map(|figure| (figure.value, figure.text()))
        };
        Group {
            name: entry.case.precision.to_string(),
            values: metrics.iter().map(value).collect(),
        }
    };
    shapes::bars(
        title,
        metrics[0].0.unit(),
        metrics.iter().enumerate().map(key).collect(),
        &compared.iter().map(group).collect::<Vec<_>>(),
    )
}

/// Follows each series at its smallest batch.
fn over_runs(entries: &[Entry], history: &History) -> Option<Chart> {
    let smallest = entries.iter().filter_map(|entry| entry.case.batch_size).min()?;
    let model = entries[0].case.model();
    let peaks: Vec<&Point> = history
        .peaks
        .iter()
        .filter(|point| point.case.batch_size == Some(smallest) && point.case.model() == model)
        .collect();
    let name = |info: &RunInfo| {
        info.git_commit
            .as_ref()
            .filter(|_| info.git_dirty == Some(false))
            .map_or(format!("#{}", info.id), |commit| format!("{commit:.7}"))
    };
    let mut by_series = std::collections::HashMap::<_, Vec<&Point>>::new();
    peaks.iter().for_each(|point| by_series.entry(point.case.key()).or_default().push(point));
    let dots = |series: &[Entry]| {
        let own = series.iter().find(|entry| entry.case.batch_size == Some(smallest));
        let dot = |point: &&Point| {
            let index = history.runs.iter().position(|info| info.id == point.run)?;
            let text = format!("{}, run {}: {}", point.case, point.run, point.figure.text());
            (point.figure.value > 0.0).then_some(Dot::new(index as f64, point.figure.value, text))
        };
        own.and_then(|entry| by_series.get(&entry.case.key()))
            .into_iter()
            .flatten()
            .filter_map(dot)
            .collect()
    };
    let plot = Plot {
        title: format!("History of peak memory at batch {smallest}"),
        x_title: "commit or run",
        x: (Scale::Ordinal, Unit::Count),
        y: (Scale::Logarithmic, Unit::Bytes),
        names: history
            .runs
            .iter()
            .enumerate()
            .map(|(index, info)| (index as f64, name(info)))
            .collect(),
        limits: Vec::new(),
    };
    plot.draw(lines(entries, dots))
}
