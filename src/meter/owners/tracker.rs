//! Follows the allocations, and always knows which of them were live at the highest point so far.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::curve::Curve;
use super::stacks::Stacks;
use crate::domain::explanation::{Activity, Category, CurvePoint};
use crate::domain::recording::{Holding, Recording, Stack};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    category: Category,
    name: Option<Arc<str>>,
}

impl Label {
    pub fn new(category: Category, name: Option<&str>) -> Self {
        Self { category, name: name.map(Arc::from) }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Origin {
    label: Label,
    stack: usize,
}

struct Block {
    origin: Origin,
    bytes: u64,
    /// How many allocations there had been, with this one.
    serial: u64,
}

struct ExpectedWeight {
    label: Label,
    is_loaded: bool,
    copy_bytes: u64,
}

// The maps are trees, since `meter::discarded` may wipe any large block of the heap.
pub struct Tracker {
    pub activity: Activity,
    /// While there is one, every allocation gets it.
    pub label: Option<Label>,
    expected_weight: Option<ExpectedWeight>,
    stacks: Stacks,
    /// By address.
    live: BTreeMap<u64, Block>,
    live_bytes: u64,
    allocations: u64,
    peak_bytes: u64,
    /// The serial of the allocation that made the peak.
    peak_serial: u64,
    /// The bytes that were live at the peak, and are no longer.
    freed_since_peak: BTreeMap<Origin, u64>,
    curve: Curve,
    /// Present if the peak was in a step that has ended.
    curve_with_peak: Option<Curve>,
}

impl Default for Tracker {
    fn default() -> Self {
        Self {
            activity: Activity::Loading,
            label: None,
            expected_weight: None,
            stacks: Stacks::default(),
            live: BTreeMap::new(),
            live_bytes: 0,
            allocations: 0,
            peak_bytes: 0,
            peak_serial: 0,
            freed_since_peak: BTreeMap::new(),
            curve: Curve::default(),
            curve_with_peak: None,
        }
    }
}

impl Tracker {
    pub fn allocate(&mut self, address: u64, bytes: u64) {
        self.allocations += 1;
        self.live_bytes += bytes;
        let origin = Origin { label: self.label_for(bytes), stack: self.stacks.current() };
        self.live.insert(address, Block { origin, bytes, serial: self.allocations });
        if self.live_bytes > self.peak_bytes {
            self.peak_bytes = self.live_bytes;
            self.peak_serial = self.allocations;
            self.freed_since_peak.clear();
            self.curve_with_peak = None;
        }
        self.add_to_curve();
    }

    pub fn free(&mut self, address: u64) {
        let Some(block) = self.live.remove(&address) else { return };
        self.live_bytes -= block.bytes;
        if block.serial <= self.peak_serial {
            *self.freed_since_peak.entry(block.origin).or_default() += block.bytes;
        }
    }

    fn add_to_curve(&mut self) {
        self.curve.push(CurvePoint { activity: self.activity, bytes: self.live_bytes });
    }

    fn label_for(&mut self, bytes: u64) -> Label {
        if let Some(weight) = &mut self.expected_weight
            && (!weight.is_loaded || bytes == weight.copy_bytes)
        {
            weight.is_loaded = true;
            return weight.label.clone();
        }
        self.expected_weight = None;
        self.label.clone().unwrap_or_else(|| Label::new(self.activity.into(), None))
    }

    pub fn expect(&mut self, label: Label, copy_bytes: u64) {
        self.expected_weight = Some(ExpectedWeight { label, is_loaded: false, copy_bytes });
    }

    pub fn relabel(&mut self, address: u64, label: Label) {
        if let Some(block) = self.live.get_mut(&address) {
            block.origin.label = label;
        }
    }

    pub fn begin_step(&mut self) {
        let ended = std::mem::take(&mut self.curve);
        self.curve_with_peak.get_or_insert(ended);
        self.activity = Activity::Forward;
        self.expected_weight = None;
    }

    pub fn into_recording(self) -> Recording {
        let mut at_peak = self.freed_since_peak;
        for block in self.live.into_values() {
            if block.serial <= self.peak_serial {
                *at_peak.entry(block.origin).or_default() += block.bytes;
            }
        }
        let mut holdings = Vec::new();
        for (Origin { label, stack }, bytes) in at_peak {
            let name = label.name.as_deref().map(String::from);
            holdings.push(Holding { category: label.category, name, stack: Some(stack), bytes });
        }
        Recording {
            holdings,
            stacks: self.stacks.into_file_addresses().into_iter().map(Stack::Addresses).collect(),
            curve: self.curve_with_peak.unwrap_or(self.curve).points,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(recording: &Recording, category: Category) -> u64 {
        let holdings = recording.holdings.iter().filter(|holding| holding.category == category);
        holdings.map(|holding| holding.bytes).sum()
    }

    #[test]
    fn the_peak_has_what_was_freed_after_it_and_not_what_came_later() {
        let mut tracker = Tracker::default();
        tracker.allocate(1, 100);
        tracker.begin_step();
        tracker.allocate(2, 30);
        tracker.activity = Activity::Backward;
        tracker.allocate(3, 7);
        tracker.allocate(4, 5);
        tracker.free(2);
        tracker.allocate(5, 20);
        tracker.relabel(3, Label::new(Category::Gradients, Some("weight")));
        tracker.begin_step();
        tracker.allocate(6, 1);

        let recording = tracker.into_recording();
        let categories =
            [Category::Loading, Category::Forward, Category::Gradients, Category::Backward];
        assert_eq!(categories.map(|category| held(&recording, category)), [100, 30, 7, 5]);
        let curve: Vec<u64> = recording.curve.iter().map(|point| point.bytes).collect();
        assert_eq!(curve, [130, 137, 142, 132]);
    }

    #[test]
    fn an_expected_weight_is_the_next_allocation_and_its_copy() {
        let mut tracker = Tracker::default();
        tracker.expect(Label::new(Category::Weights, Some("embedding")), 400);
        for (address, bytes) in [(1, 100), (2, 400), (3, 8), (4, 400)] {
            tracker.allocate(address, bytes);
        }
        assert_eq!(held(&tracker.into_recording(), Category::Weights), 500);
    }
}
