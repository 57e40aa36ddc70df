//! Stands in for a meter where another program does the work. It opens no device.

use candle_core::{Device, Result};

use super::Meter;
use crate::domain::metric::Measurement;
use crate::domain::source::Method;

pub struct ExternalMeter;

impl Meter for ExternalMeter {
    fn device(&self) -> &Device {
        &Device::Cpu
    }

    fn start(&mut self) -> Result<()> {
        Ok(())
    }

    fn live(&mut self) -> Result<u64> {
        Ok(0)
    }

    fn lap(&mut self) -> Result<u64> {
        Ok(0)
    }

    fn method(&self) -> Method {
        Method::Polled
    }

    fn finish(&mut self, _: u64) -> Result<Vec<Measurement>> {
        Ok(Vec::new())
    }
}
