mod changes;
mod figures;
mod gaps;
mod support;
mod verdicts;
