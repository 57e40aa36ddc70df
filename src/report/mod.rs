//! From a run to what people read: view models, templates and terminal text.

pub mod cases;
pub mod document;
pub mod escape;
mod models;
pub mod provenance;
pub mod table;
pub mod templates;
pub mod text;
mod thresholds;
pub mod view;
