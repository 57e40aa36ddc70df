//! The built-in networks. Each is a [`Model`](crate::Model), like a user's own.
//!
//! Naming a tensor with `let` makes it live longer, which can change a network's peak memory. See
//! "Tensor lifetimes" in `crate::model` before splitting an expression or a function here.

pub mod dqn;
pub mod liquid;
pub mod mamba2;
pub mod ppo;
#[cfg(test)]
pub mod tests;
pub mod tft;
pub mod transformer;
