//! A CUDA driver that computes nothing and counts allocations.
//!
//! It stands in for libcuda, cudart, cuBLAS and cuRAND, so that an unmodified CUDA build of candle
//! runs without a card. It is a crate of its own that uses only the standard library. `build.rs`
//! compiles it into a shared library, and `cargo test --test driver` runs its tests.
//!
//! # Safety
//! Each exported function has the contract of NVIDIA's function of the same name.

#![allow(non_snake_case)]

mod api;
mod card;
mod config;
mod machine;
mod output;
mod pool;
mod settings;
mod state;
mod status;
#[cfg(test)]
mod tests;
mod usage_file;
