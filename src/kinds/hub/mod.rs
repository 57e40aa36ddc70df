//! Fetches files from the Hugging Face hub. A file appears in the cache only once it is whole.
//!
//! `repository` is the place to start. It decides between the `cache` and the hub's `client`.

mod cache;
mod client;
mod download;
mod environment;
mod header_cache;
mod names;
mod redirect;
mod repository;
mod retry;
mod status;

pub use self::names::is_repository_id;
pub use self::repository::Repository;
