//! What `run` and `predict` print when they end.

use serde::Serialize;

use super::Failure;
use super::output::{self, Format};
use crate::analysis::diff::Diff;
use crate::domain::run::Run;
use crate::report::diff::{self, DiffView};
use crate::report::templates::Templates;
use crate::report::view::Summary;
use crate::report::{document, text};

#[derive(Serialize)]
struct WithDiff<R, D> {
    #[serde(flatten)]
    run: R,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<D>,
}

/// A terminal shows the end of the output and a pull request its start, so that is where the diff goes.
pub fn print(
    run: &Run,
    diff: Option<&Diff>,
    templates: &Templates,
    format: Format,
) -> Result<(), Failure> {
    let view = || diff.map(|diff| DiffView::new(diff, diff::BRIEF));
    match format {
        Format::Text => {
            let mut page = output::page();
            text::summary(&Summary::brief(run), &mut page);
            view().iter().for_each(|view| text::diff(view, &mut page));
            output::print(&page.finish())
        }
        Format::Markdown => {
            let diff = view()
                .map(|view| templates.render("diff.md", &view).map(|text| text + "\n"))
                .transpose()?;
            output::print(
                &(diff.unwrap_or_default()
                    + &templates.render("summary.md", &Summary::brief(run))?),
            )
        }
        Format::Json => {
            output::print_json(&WithDiff { run: document::of(run), diff: diff.map(diff::document) })
        }
    }
}
