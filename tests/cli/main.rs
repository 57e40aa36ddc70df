//! The real binary, with real workers and real databases. One test program, so that it links once.

mod browser;
mod clusters;
mod commands;
mod crates;
mod cuda;
mod database;
mod diff;
mod ensembles;
mod exports;
mod gpu;
mod http;
mod hub;
mod leaks;
mod memory;
mod ollama;
mod outcomes;
mod predict;
mod pretrained;
mod programs;
mod reports;
mod search;
mod signals;
mod streaming;
mod support;
mod training;
