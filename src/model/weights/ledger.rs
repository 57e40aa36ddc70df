//! What a model has taken from its weights.

use std::collections::BTreeMap;

use candle_core::{Result, Var};

use crate::domain::metric::Metric;

/// A weight that training changes.
pub struct Trained {
    pub name: String,
    /// What the model computes with.
    pub working: Var,
    /// In mixed precision, the f32 weight that the optimizer updates.
    pub wide: Option<Var>,
    /// A target network's copy.
    pub frozen: Option<Var>,
    /// Whether any step has given it a gradient.
    pub has_learned: bool,
}

impl Trained {
    pub fn master(&self) -> &Var {
        self.wide.as_ref().unwrap_or(&self.working)
    }

    /// Brings the copies up to date after the optimizer has changed the master.
    pub fn publish(&self, to_frozen_too: bool) -> Result<()> {
        if let Some(wide) = &self.wide {
            self.working.set(&wide.as_detached_tensor().to_dtype(self.working.dtype())?)?;
        }
        self.frozen
            .iter()
            .filter(|_| to_frozen_too)
            .try_for_each(|frozen| frozen.set(&self.working))
    }
}

/// Frozen copies are not among the parameters.
#[derive(Default)]
pub struct Ledger {
    pub size: Footprint,
    pub trained: Vec<Trained>,
    pub segments: usize,
    pub linear_layers: usize,
}

#[derive(Clone, Default)]
pub struct Footprint {
    pub parameters: u64,
    pub bytes: u64,
    pub quantized: usize,
    /// The names of the matrices that stay in f32 although the precision is a quantized one.
    pub unquantized: Vec<String>,
}

impl Footprint {
    /// What a case with weights gives for them.
    pub const METRICS: [Metric; 4] = [
        Metric::Parameters,
        Metric::WeightMemory,
        Metric::ActivationMemory,
        Metric::UnquantizedLayers,
    ];

    /// Those names, with the ones that differ only in an index put together: `layers.*.weight (6)`.
    pub fn unquantized_names(&self) -> String {
        let mut groups: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for name in &self.unquantized {
            let parts: Vec<_> = name
                .split('.')
                .map(|part| if part.parse::<usize>().is_ok() { "*" } else { part })
                .collect();
            groups.entry(parts.join(".")).or_default().push(name);
        }
        let word = |(pattern, names): (String, Vec<&str>)| match names[..] {
            [name] => name.into(),
            _ => format!("{pattern} ({})", names.len()),
        };
        groups.into_iter().map(word).collect::<Vec<String>>().join(", ")
    }
}
