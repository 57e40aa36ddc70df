//! The results database: one SQLite file, with a transaction per case.

mod check;
mod claim;
mod columns;
mod connection;
mod details;
mod error;
mod open;
mod order;
mod points;
mod read;
mod rows;
mod shard_column;
mod write;
mod write_record;

pub use self::claim::Claims;
pub use self::connection::Store;
pub use self::error::StoreError;
pub use self::read::Detail;
