//! The built-in networks, each a [`Model`](super::Model) like a user's own.

pub mod dqn;
pub mod liquid;
pub mod mamba2;
pub mod ppo;
#[cfg(test)]
pub mod tests;
pub mod tft;
pub mod transformer;
