//! What the user and the spec ask of the devices, and what they get.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::executor::Fleet;
use crate::kinds;
use crate::spec::Spec;

/// The value of `--device`.
#[derive(Clone, Debug, PartialEq)]
pub enum DeviceChoice {
    /// The first card if there is a usable one, and otherwise the CPU.
    Auto,
    Cpu,
    /// The cards of these ordinals.
    Cuda(Vec<usize>),
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(vec![0])),
            list => parse_cards(list).map(Self::Cuda),
        }
    }
}

/// Reads a list such as `cuda:0,cuda:1`.
fn parse_cards(list: &str) -> Result<Vec<usize>, &'static str> {
    let mut ordinals = Vec::new();
    for card in list.split(',') {
        let ordinal = card.trim().strip_prefix("cuda:").and_then(|number| number.parse().ok());
        let Some(ordinal) = ordinal else {
            return Err("use auto, cpu, cuda, cuda:N or a list such as cuda:0,cuda:1");
        };
        if ordinals.contains(&ordinal) {
            return Err("a card is named twice");
        }
        ordinals.push(ordinal);
    }
    Ok(ordinals)
}

/// What the specs ask of the devices, whatever the choice.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct DeviceNeeds {
    /// A model is pinned to a GPU.
    pub pins_a_gpu: bool,
    /// Other programs do all the work, so this build can watch a card without having CUDA.
    pub is_all_external: bool,
}

impl DeviceNeeds {
    pub fn of<'a>(specs: impl IntoIterator<Item = &'a Spec>) -> Self {
        let mut needs = Self { pins_a_gpu: false, is_all_external: true };
        for spec in specs {
            needs.pins_a_gpu |= spec.pins_a_gpu();
            for model in &spec.experiment.models {
                needs.is_all_external &= kinds::traits(&model.kind).is_external;
            }
        }
        needs
    }
}

pub struct Devices {
    pub fleet: Fleet,
    /// What the report should say about them.
    pub warnings: Vec<String>,
}
