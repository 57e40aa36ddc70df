//! From a run to what people read: view models, templates and terminal text.

mod answer;
pub mod cases;
pub mod charts;
mod claims;
pub mod diff;
pub mod document;
pub mod escape;
pub mod export;
mod models;
mod peak_parts;
pub mod provenance;
mod select;
pub mod table;
pub mod templates;
pub mod text;
mod thresholds;
mod topics;
pub mod view;
