//! What has to keep working from one release to the next.
//!
//! The snapshots hold names and types, and leave out help and descriptions, which may be reworded.
//! A line may be added to a snapshot. Removing or changing one breaks somebody's script, spec or
//! template. `INSTA_UPDATE=always cargo test --release promises` records them again.

mod commands;
mod database;
mod model_crate;
mod outputs;
mod protocol;
mod release;
mod schema;
mod shape;
mod spec;
mod templates;
