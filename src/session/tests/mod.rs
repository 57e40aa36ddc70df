//! Whole sessions, with real workers, databases and repositories, but no command line.

mod comparisons;
mod runs;
mod support;
