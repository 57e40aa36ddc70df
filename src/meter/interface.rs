//! What the meters of all devices have in common.

use candle_core::{Device, Result};

use crate::domain::metric::Measurement;
use crate::domain::source::Method;

/// A device, and the means to tell how much memory a case holds on it.
pub trait Meter {
    fn device(&self) -> &Device;

    /// Whether this is the virtual GPU, whose times and results mean nothing.
    fn is_virtual(&self) -> bool {
        false
    }

    /// What is slowing the device down at this moment.
    fn throttling(&self) -> Vec<String> {
        Vec::new()
    }

    /// Takes the baseline. Call it just before creating the first tensor.
    fn start(&mut self) -> Result<()>;

    /// Marks the end of loading, whose temporaries are no part of the case.
    fn end_loading(&mut self) {}

    /// The allocator's live bytes above the baseline.
    fn live(&mut self) -> Result<u64>;

    /// Returns the most bytes that were live since the last call, and starts a new peak.
    /// [`Meter::finish`] still reports the peak of the whole case.
    fn take_peak(&mut self) -> Result<u64>;

    /// How the meter gets its values: by counting, polling or predicting.
    fn method(&self) -> Method;

    /// Joules since some fixed moment, if the device counts them.
    fn energy(&self) -> Option<f64> {
        None
    }

    /// The memory figures of the case. `resident` is what [`Meter::live`] gave between steps.
    fn finish(&mut self, resident: u64) -> Result<Vec<Measurement>>;
}
