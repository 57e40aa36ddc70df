//! The real binary, with real workers and real databases. One test program, so that it links once.

mod commands;
mod database;
mod memory;
mod outcomes;
mod signals;
mod support;
