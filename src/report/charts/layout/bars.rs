//! Lays out a bar chart, either as upright groups or as horizontal stacks.

use super::axis::{Axis, AxisKind};
use super::chart::{
    BOTTOM, Bar, Chart, LEFT, Label, LegendEntry, RIGHT, TOP, Tick, round_pixels, thin_out,
    would_collide,
};
use crate::domain::units::Unit;

/// How much of a group's width its upright bars fill.
const GROUP_FILL: f64 = 0.7;
const MAX_BAR_WIDTH: f64 = 44.0;
const GAP_BETWEEN_BARS: f64 = 2.0;

const MAX_STACKS: usize = 8;
// Each stack has a row, with its name above it. These are in pixels.
const MAX_ROW_HEIGHT: f64 = 48.0;
const NAME_BASELINE_IN_ROW: f64 = 11.0;
const STACK_TOP_IN_ROW: f64 = 15.0;
const ROW_HEIGHT_BESIDE_STACK: f64 = 18.0;

pub struct BarChart {
    pub title: String,
    pub unit: Unit,
    pub legend: Vec<LegendEntry>,
    pub groups: Vec<BarGroup>,
}

/// Bars that belong together under one name.
pub struct BarGroup {
    pub name: String,
    /// One for each entry of the legend. An absent value gets no bar.
    pub values: Vec<Option<BarValue>>,
}

pub struct BarValue {
    pub value: f64,
    /// The value with its unit, for the tooltip.
    pub text: String,
}

impl BarGroup {
    fn known_values(&self) -> impl Iterator<Item = f64> {
        self.values.iter().flatten().map(|bar| bar.value)
    }
}

impl BarChart {
    /// Each group's bars stand side by side above its name. Absent if there is no value.
    pub fn lay_out_grouped(self) -> Option<Chart> {
        let values: Vec<f64> = self.groups.iter().flat_map(BarGroup::known_values).collect();
        if values.is_empty() {
            return None;
        }
        let y_axis = Axis::vertical(AxisKind::linear(self.unit), &values);
        let group_width = (RIGHT - LEFT) / self.groups.len() as f64;
        let bars_per_group = self.legend.len() as f64;
        let bar_width = (GROUP_FILL * group_width / bars_per_group).min(MAX_BAR_WIDTH);

        let mut chart = Chart { title: self.title, y_ticks: y_axis.ticks(), ..Chart::default() };
        for (group_index, group) in self.groups.iter().enumerate() {
            let centre = round_pixels(LEFT + (group_index as f64 + 0.5) * group_width);
            chart.x_ticks.push(Tick { at: centre, text: group.name.clone() });

            for (bar_index, entry) in self.legend.iter().enumerate() {
                let Some(bar) = &group.values[bar_index] else { continue };
                let left = centre + (bar_index as f64 - bars_per_group / 2.0) * bar_width;
                let top = y_axis.position(bar.value);
                chart.bars.push(Bar {
                    x: round_pixels(left),
                    y: top,
                    width: round_pixels(bar_width - GAP_BETWEEN_BARS),
                    height: round_pixels(BOTTOM - top),
                    color: entry.color,
                    text: format!("{}, {}: {}", group.name, entry.name, bar.text),
                });
            }
        }
        chart.slants_x_ticks = would_collide(&chart.x_ticks);
        chart.legend = self.legend;
        Some(chart)
    }

    /// Each group's bars lie end to end below its name. Absent if there is no group.
    pub fn lay_out_stacked(mut self) -> Option<Chart> {
        if self.groups.is_empty() {
            return None;
        }
        let omitted = self.groups.len().saturating_sub(MAX_STACKS);
        self.groups.truncate(MAX_STACKS);

        let totals: Vec<f64> = self.groups.iter().map(|group| group.known_values().sum()).collect();
        let x_axis = Axis::horizontal(AxisKind::linear(self.unit), &totals);
        let row_count = self.groups.len();
        let row_height = ((BOTTOM - TOP) / row_count as f64).min(MAX_ROW_HEIGHT);

        let mut chart = Chart {
            title: self.title,
            x_ticks: thin_out(x_axis.ticks()),
            omitted,
            ..Chart::default()
        };
        for (row, group) in self.groups.iter().enumerate() {
            let row_top = round_pixels(BOTTOM - row_height * (row_count - row) as f64);
            let baseline = row_top + NAME_BASELINE_IN_ROW;
            chart.labels.push(Label { x: LEFT, y: baseline, text: group.name.clone() });

            let mut total_so_far = 0.0;
            for (entry, bar) in self.legend.iter().zip(&group.values) {
                let Some(bar) = bar else { continue };
                let left = x_axis.position(total_so_far);
                total_so_far += bar.value;
                let right = x_axis.position(total_so_far);
                chart.bars.push(Bar {
                    x: left,
                    y: row_top + STACK_TOP_IN_ROW,
                    width: round_pixels(right - left),
                    height: round_pixels(row_height - ROW_HEIGHT_BESIDE_STACK),
                    color: entry.color,
                    text: format!("{}: {}", entry.name, bar.text),
                });
            }
        }

        // The legend lists only the colours that were drawn.
        self.legend.retain(|entry| chart.bars.iter().any(|bar| bar.color == entry.color));
        chart.legend = self.legend;
        Some(chart)
    }
}
