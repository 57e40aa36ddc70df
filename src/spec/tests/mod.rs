//! Tests of the whole parser, from a spec's text to its cases or its error.

mod expansion;
mod mistakes;
mod selection;
mod support;
