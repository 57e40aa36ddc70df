//! The real binary, with real workers and real databases. One test program, so that it links once.

mod commands;
mod cuda;
mod database;
mod gpu;
mod memory;
mod outcomes;
mod predict;
mod signals;
mod support;
