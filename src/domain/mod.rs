//! The types that all other modules share. Nothing here imports another module of the crate.

pub mod case;
pub mod catalog;
pub mod declared;
pub mod experiment;
pub mod fatal_error;
pub mod legacy;
pub mod machine;
pub mod measure;
pub mod metric;
pub mod named;
pub mod named_file;
pub mod note;
pub mod param_error;
pub mod preset;
pub mod protocol;
pub mod record;
pub mod run;
pub mod selector;
pub mod source;
pub mod stats;
pub mod target;
pub mod text;
pub mod threshold;
pub mod traits;
pub mod twins;
pub mod units;
