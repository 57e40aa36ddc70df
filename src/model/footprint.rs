//! The size of a model's weights.

use std::collections::BTreeMap;

use crate::domain::explanation::without_indices;
use crate::domain::metric::Metric;

/// How many weights a model has, and what they take. A target network's frozen copies are left out.
#[derive(Clone, Default)]
pub struct Footprint {
    pub parameters: u64,
    pub bytes: u64,
    /// The number of quantized matrices.
    pub quantized: usize,
    /// The names of the matrices that stay in f32 although the precision is a quantized one.
    pub unquantized: Vec<String>,
}

impl Footprint {
    /// The metrics that a case gives when its workload has a footprint.
    pub const METRICS: [Metric; 4] = [
        Metric::Parameters,
        Metric::WeightMemory,
        Metric::ActivationMemory,
        Metric::UnquantizedLayers,
    ];

    /// Lists the unquantized matrices, as in `head.weight, layers.*.weight (6)`. Names that differ
    /// only in their indices are put together.
    pub fn unquantized_names(&self) -> String {
        let mut names_by_pattern: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for name in &self.unquantized {
            names_by_pattern.entry(without_indices(name)).or_default().push(name);
        }
        let mut items = Vec::new();
        for (pattern, names) in names_by_pattern {
            if let [only_name] = names[..] {
                items.push(only_name.to_owned());
            } else {
                items.push(format!("{pattern} ({})", names.len()));
            }
        }
        items.join(", ")
    }
}
