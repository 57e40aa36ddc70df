//! A page of terminal output: headings, lines and aligned tables.

use anstyle::Style;

use super::style::{paint, style_of};
use super::{table, wrapping};
use crate::report::escape;
use crate::report::table::{Table, Tone};

/// Control characters in any text that is added to a page are escaped.
/// A page always writes its styles; the stream that prints it strips them if it has to.
#[derive(Default)]
pub struct Page {
    blocks: Vec<Block>,
}

enum Block {
    Prose { text: String, style: Style },
    Verbatim(String),
    Table { table: Table, has_titles: bool },
}

impl Page {
    pub fn line(&mut self, text: &str) {
        self.toned(text, None);
    }

    /// A line in the colour of `tone`.
    pub fn toned(&mut self, text: &str, tone: Option<Tone>) {
        self.blocks.push(Block::Prose { text: escape::line(text).into(), style: style_of(tone) });
    }

    /// A line that is never wrapped, such as a path or a line of TOML.
    pub fn verbatim(&mut self, text: &str) {
        self.blocks.push(Block::Verbatim(escape::line(text).into()));
    }

    /// A bold line. It gets a blank line before it, unless it starts the page.
    pub fn heading(&mut self, text: &str) {
        if !self.blocks.is_empty() {
            self.verbatim("");
        }
        self.blocks
            .push(Block::Prose { text: escape::line(text).into(), style: Style::new().bold() });
    }

    /// A table under its heading. Adds nothing if the table has no rows.
    pub fn section(&mut self, heading: &str, table: &Table) {
        if !table.rows.is_empty() {
            self.heading(heading);
            self.table(table);
        }
    }

    /// Adds nothing, not even the heading, if there are no sentences.
    pub fn sentences(&mut self, heading: &str, sentences: &[String]) {
        if sentences.is_empty() {
            return;
        }
        self.heading(heading);
        for sentence in sentences {
            self.line(&format!("  {sentence}"));
        }
    }

    pub fn table(&mut self, table: &Table) {
        self.blocks.push(Block::Table { table: table.clone(), has_titles: true });
    }

    pub fn table_without_titles(&mut self, table: &Table) {
        self.blocks.push(Block::Table { table: table.clone(), has_titles: false });
    }

    /// Lays the page out for a terminal of `width` columns. Without one, nothing is wrapped.
    pub fn finish(self, width: Option<usize>) -> String {
        let width = width.unwrap_or(usize::MAX);
        let mut lines = Vec::new();
        for block in self.blocks {
            match block {
                Block::Prose { text, style } => {
                    lines.extend(
                        wrapping::hanging(&text, width).iter().map(|line| paint(style, line)),
                    );
                }
                Block::Verbatim(text) => lines.push(text),
                Block::Table { table, has_titles } => {
                    lines.extend(table::lines(&table, has_titles, width))
                }
            }
        }
        lines.into_iter().map(|line| line + "\n").collect()
    }
}
