//! Turns values into pixel positions, which `templates/charts.html` draws as SVG.
//! Nothing here knows about runs or cases.

mod axis;
mod bars;
mod chart;
mod lines;

pub use self::axis::{AxisKind, Scale};
pub use self::bars::{BarChart, BarGroup, BarValue};
pub use self::chart::{COLOR_COUNT, Chart, DataPoint, LegendEntry, Line};
pub use self::lines::{LineChart, NamedValue};
