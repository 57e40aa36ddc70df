//! A chart that is ready to draw. Templates read these fields by name, so the names must not change.
//!
//! Positions are pixels in a picture 460 wide and 280 high, with y growing downwards.

use serde::Serialize;

// The edges of the plot area. `templates/charts.html` has the same numbers.
pub const LEFT: f64 = 72.0;
pub const RIGHT: f64 = 448.0;
pub const TOP: f64 = 14.0;
pub const BOTTOM: f64 = 238.0;

/// How many colours `templates/style.css` defines.
pub const COLOR_COUNT: usize = 8;

/// A generous average for the labels' font, so that it leaves a gap between two of them.
pub const CHARACTER_WIDTH: f64 = 8.5;

const DEFAULT_RADIUS: f64 = 3.0;

/// Rounds to a tenth of a pixel, which keeps the page small.
pub fn round_pixels(pixels: f64) -> f64 {
    (pixels * 10.0).round() / 10.0
}

#[derive(Default, Serialize)]
pub struct Chart {
    pub(super) title: String,
    pub(super) x_title: &'static str,
    pub(super) x_ticks: Vec<Tick>,
    /// Whether the names along the x axis are too many or too long to stand level.
    pub(super) slants_x_ticks: bool,
    pub(super) y_ticks: Vec<Tick>,
    pub(super) lines: Vec<Line>,
    pub(super) bars: Vec<Bar>,
    pub(super) labels: Vec<Label>,
    pub(super) limits: Vec<Limit>,
    pub(super) legend: Vec<LegendEntry>,
    /// How many lines or stacked bars were left out.
    pub(super) omitted: usize,
}

#[derive(Serialize)]
pub struct Tick {
    /// The position along the axis.
    pub at: f64,
    pub text: String,
}

/// Whether any two neighbours' texts would touch, if they were written level.
pub fn would_collide(ticks: &[Tick]) -> bool {
    let half_width = |tick: &Tick| tick.text.chars().count() as f64 * CHARACTER_WIDTH / 2.0;
    ticks
        .windows(2)
        .any(|pair| pair[1].at - pair[0].at < half_width(&pair[0]) + half_width(&pair[1]))
}

/// Keeps every second tick, as often as it takes for their texts to stand apart.
pub fn thin_out(mut ticks: Vec<Tick>) -> Vec<Tick> {
    while would_collide(&ticks) {
        ticks = ticks.into_iter().step_by(2).collect();
    }
    ticks
}

#[derive(Clone, Serialize)]
pub struct LegendEntry {
    pub name: String,
    /// Below [`COLOR_COUNT`].
    pub color: usize,
    pub dashed: bool,
}

impl LegendEntry {
    /// Colours repeat if `color` is beyond the last one.
    pub fn solid(name: String, color: usize) -> Self {
        Self { name, color: color % COLOR_COUNT, dashed: false }
    }
}

#[derive(Serialize)]
pub struct Line {
    #[serde(rename = "key")]
    pub legend: LegendEntry,
    pub points: Vec<DataPoint>,
}

/// A point of a line. `x` and `y` are values at first, and laying out the chart makes them pixels.
#[derive(Serialize)]
pub struct DataPoint {
    pub x: f64,
    pub y: f64,
    /// The tooltip.
    pub text: String,
    /// The case did not fit. It is drawn as a cross, which the line does not pass through.
    #[serde(rename = "is_missing")]
    pub is_oom: bool,
    pub radius: f64,
    /// Written beside the point.
    pub label: Option<String>,
}

impl DataPoint {
    pub fn new(x: f64, y: f64, tooltip: String) -> Self {
        Self { x, y, text: tooltip, is_oom: false, radius: DEFAULT_RADIUS, label: None }
    }
}

/// Text inside the plot area.
#[derive(Serialize)]
pub struct Label {
    pub x: f64,
    pub y: f64,
    pub text: String,
}

/// A rectangle, with its top left corner at `x` and `y`.
#[derive(Serialize)]
pub struct Bar {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub color: usize,
    /// The tooltip.
    pub text: String,
}

/// A horizontal line across the plot area.
#[derive(Serialize)]
pub struct Limit {
    pub y: f64,
    pub text: String,
    /// The first limit is drawn solid, with its text on it. The others are named in the legend.
    pub is_first: bool,
}
