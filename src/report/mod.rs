//! Presents runs and diffs: as Markdown and HTML reports, as terminal text, and as JSON and other
//! exports.
//!
//! `view` and `diff` gather tables, charts and sentences. `templates` and `text` print those.

pub mod bisect;
pub mod cases;
pub mod charts;
mod conclusion;
pub mod diff;
pub mod escape;
pub mod explanation;
pub mod export;
pub mod fit;
pub mod json;
mod judged;
mod lazy_list;
mod peak_parts;
pub mod provenance;
mod sections;
mod select;
pub mod table;
pub mod templates;
pub mod text;
pub mod validation;
pub mod view;

pub use self::sections::answer_of;
