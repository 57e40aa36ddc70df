//! A CUDA driver that computes nothing and counts allocations.
//!
//! It stands in for libcuda, cudart, cuBLAS and cuRAND, so that an unmodified CUDA build of candle
//! runs without a card. It is no module of this package: `rustc` compiles it alone, from std only.
//!
//! # Safety
//! Each exported function has the contract of NVIDIA's function of that name. Its pointers are taken
//! as `Option<&mut T>` where they can be, so that a null one is an error rather than a fault.

#![allow(non_snake_case, clippy::missing_safety_doc)]

mod api;
mod card;
mod machine;
mod pool;
mod settings;
mod status;
