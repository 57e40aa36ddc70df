//! A memory pool's counters.
//!
//! `used` is the sum of the sizes asked for. NVIDIA does not say how a pool lays its blocks out, so
//! `reserved` assumes no fragmentation: it is `used` in whole pages, and so a lower bound.

const PAGE: u64 = 2 << 20;

#[derive(Default)]
pub struct Pool {
    pub card: usize,
    /// The most that it may reserve.
    pub max_size: Option<u64>,
    /// What it may keep reserved past a synchronization, beyond what is in use.
    pub release_threshold: u64,
    pub used: u64,
    pub used_high: u64,
    pub reserved: u64,
    pub reserved_high: u64,
}

pub fn in_pages(bytes: u64) -> u64 {
    bytes.div_ceil(PAGE).saturating_mul(PAGE)
}

impl Pool {
    /// What it has to reserve, in all, to hand out `bytes` more.
    pub fn reservation_for(&self, bytes: u64) -> u64 {
        self.reserved.max(in_pages(self.used.saturating_add(bytes)))
    }

    pub fn take(&mut self, bytes: u64) {
        self.reserved = self.reservation_for(bytes);
        self.used += bytes;
        self.used_high = self.used_high.max(self.used);
        self.reserved_high = self.reserved_high.max(self.reserved);
    }

    /// Gives unused pages back to the card, down to `keep` bytes.
    pub fn trim(&mut self, keep: u64) {
        self.reserved = self.reserved.min(in_pages(self.used.max(keep)));
    }
}
