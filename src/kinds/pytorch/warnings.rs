//! The reasons to doubt a script's figures that `runner` can see from outside it.

use std::path::{Path, PathBuf};

use super::params::Params;
use super::report::{Figures, Report};
use super::script::Script;
use crate::domain::case::Precision;
use crate::domain::note::NoteKind;
use crate::domain::units::bytes;
use crate::model::Context;
use crate::recorder::Recorder;

/// Less than this share of the peak in a step may be logged losses, or unequal batches.
const NOTABLE_GROWTH: f64 = 0.01;

/// A value that fills no placeholder never reaches the script, so the case is not what it is called.
pub fn about_unused_values(params: &Params, cx: &Context, out: &mut Recorder) {
    let mut names = Vec::new();
    if cx.batch_size != 1 {
        names.push("batch_size");
    }
    if cx.precision != Precision::F32 {
        names.push("precision");
    }
    let known = Params::properties();
    let is_users_own = |name: &&str| !known.contains_key(*name) && !name.starts_with("found");
    names.extend(params.program.names().filter(is_users_own));
    for name in names {
        if !params.program.has_placeholder(name) {
            out.doubt(format_args!(
                "`{name}` has no effect on the script, since `args` and `env` have no `{{{name}}}`"
            ));
        }
    }
}

pub fn about_report(report: &Report, script: &Script, out: &mut Recorder) {
    if let Some(shortage) = report.shortage() {
        out.note_of_kind(
            NoteKind::CaughtOom,
            format_args!(
                "{}; the script caught that and went on, so it may have done less than it was asked",
                shortage.describe()
            ),
        );
    }
    if let Some(figures) = &report.figures {
        about_steps(figures, out);
        if report.was_stopped {
            about_what_was_cut_off(figures, out);
        }
    }
    about_shared_code(report, script, out);
}

/// An optimizer allocates its state in its first step, so only the second shows the whole need.
fn about_steps(figures: &Figures, out: &mut Recorder) {
    if !figures.step_ends.is_empty() && figures.step_ends.iter().all(Vec::is_empty) {
        out.note_of_kind(
            NoteKind::NoStep,
            format_args!(
                "the script made an optimizer but no step, so nothing of training is counted; the \
                 data may be less than a batch, or it may have hidden an error, which the log shows"
            ),
        );
        return;
    }
    match figures.step_ends.iter().map(Vec::len).min() {
        Some(0) => out.doubt(format_args!(
            "an optimizer of the script made no step, so its state is not counted"
        )),
        Some(1) => out.doubt(format_args!(
            "an optimizer made only one step, and a second one usually needs more memory, \
             since the first allocates its state"
        )),
        _ => {}
    }
}

/// The signs that the steps which were made do not stand for the rest of the script.
fn about_what_was_cut_off(figures: &Figures, out: &mut Recorder) {
    let gradients = figures.parts.as_ref().and_then(|parts| parts.gradients);
    if gradients.unwrap_or(0) == 0 && !figures.step_ends.is_empty() {
        out.doubt(format_args!(
            "it was stopped after steps that had no gradient on the card, so its real training may \
             come later; raise `steps`"
        ));
    }
    let peak = figures.memory.as_ref().map_or(0, |peaks| peaks.allocated);
    if let [first, second, third] = figures.held_after_steps[..]
        && figures.step_ends.len() == 1
    {
        let growth = second.saturating_sub(first).min(third.saturating_sub(second));
        if growth as f64 > NOTABLE_GROWTH * peak as f64 {
            out.doubt(format_args!(
                "its memory was still growing by {} a step when it was stopped, so it may leak",
                bytes(growth)
            ));
        }
    }
}

/// A commit's script can import the working tree's modules, or an installed copy of them.
fn about_shared_code(report: &Report, script: &Script, out: &mut Recorder) {
    let [in_commit, in_working_tree] = script.spec_folders.as_slice() else { return };
    let (commit, working_tree) = without_common_end(in_commit, in_working_tree);
    let is_shared = |file: &&PathBuf| {
        let relative = file.strip_prefix(working_tree);
        !file.starts_with(commit) && relative.is_ok_and(|relative| commit.join(relative).exists())
    };
    if let Some(file) = report.own_files.iter().find(is_shared) {
        out.note_of_kind(
            NoteKind::SharedCode,
            format_args!(
                "both sides import the same {}, not a copy from each checkout, so a change to it \
                 cannot show; put its folder in `env` as a relative `PYTHONPATH`",
                file.display()
            ),
        );
    }
    if let Some(folder) = report.installed_folders.iter().find(is_shared) {
        out.note_of_kind(
            NoteKind::SharedCode,
            format_args!(
                "both sides import the same package, which was installed from {}, so a change to \
                 it cannot show; put its source folder in `env` as a relative `PYTHONPATH`",
                folder.display()
            ),
        );
    }
}

/// The roots of two checkouts, from the same folder in each.
fn without_common_end<'a>(mut first: &'a Path, mut second: &'a Path) -> (&'a Path, &'a Path) {
    while first.file_name() == second.file_name()
        && let Some(first_parent) = first.parent()
        && let Some(second_parent) = second.parent()
    {
        first = first_parent;
        second = second_parent;
    }
    (first, second)
}
