//! The real binary, with real workers and real databases. One test program, so that it links once.

mod browser;
mod commands;
mod cuda;
mod database;
mod diff;
mod exports;
mod gpu;
mod memory;
mod outcomes;
mod predict;
mod reports;
mod signals;
mod support;
