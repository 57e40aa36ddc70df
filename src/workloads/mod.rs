//! The kinds of model. A new kind is one file and one line of [`Registry::built_in`].

mod data;
mod dqn;
mod ensemble;
mod kind;
mod layers;
mod liquid;
mod mamba2;
mod model;
mod network;
mod params;
mod ppo;
mod quality;
mod random;
mod synthetic;
#[cfg(test)]
mod tests;
mod tft;
mod training;
mod transformer;
mod weights;

pub use self::data::Data;
pub use self::kind::{Context, Registry, Workload};
pub use self::layers::Linear;
pub use self::model::Model;
use self::network::Network;
pub use self::training::checkpoint::Segment;
pub use self::weights::{Footprint, Weights};

/// `Cargo.toml` pins this version, since the virtual GPU implements exactly its driver calls.
pub const CANDLE_VERSION: &str = "0.11.1";

impl Registry {
    pub fn built_in() -> Self {
        Self::default()
            .with::<Network<dqn::Dqn>>("dqn")
            .with::<Network<ppo::Ppo>>("ppo")
            .with::<Network<liquid::Liquid>>("liquid")
            .with::<Network<mamba2::Mamba2>>("mamba2")
            .with::<Network<transformer::Transformer>>("transformer")
            .with::<Network<tft::Tft>>("tft")
            .with::<ensemble::Ensemble>("ensemble")
            .with::<synthetic::Synthetic>("synthetic")
    }
}
