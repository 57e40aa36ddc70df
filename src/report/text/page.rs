//! A page of terminal output: headings, lines and aligned tables.

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use crate::report::escape;
use crate::report::table::{Cell, Column, Table, Tone};

const GAP_BEFORE_COLUMN: &str = "  ";

/// Control characters in any text that is added to a page are escaped.
/// A page always writes its styles; the stream that prints it strips them if it has to.
#[derive(Default)]
pub struct Page {
    text: String,
}

impl Page {
    pub fn line(&mut self, text: &str) {
        self.toned(text, None);
    }

    /// A line in the colour of `tone`.
    pub fn toned(&mut self, text: &str, tone: Option<Tone>) {
        self.push_line(&paint(style_of(tone), &escape::line(text)));
    }

    /// A bold line. It gets a blank line before it, unless it starts the page.
    pub fn heading(&mut self, text: &str) {
        if !self.text.is_empty() {
            self.push_line("");
        }
        self.push_line(&paint(Style::new().bold(), &escape::line(text)));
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
        let titles: Vec<Cell> =
            table.columns.iter().map(|column| Cell::toned(&column.title, Tone::Muted)).collect();
        let mut rows = vec![&titles];
        rows.extend(&table.rows);
        self.push_rows(table, &rows);
    }

    pub fn table_without_titles(&mut self, table: &Table) {
        let rows: Vec<&Vec<Cell>> = table.rows.iter().collect();
        self.push_rows(table, &rows);
    }

    pub fn finish(self) -> String {
        self.text
    }

    /// Aligns `rows` in the table's columns, then says how many rows the table left out.
    fn push_rows(&mut self, table: &Table, rows: &[&Vec<Cell>]) {
        let mut widths = vec![0; table.columns.len()];
        for row in rows {
            for (index, cell) in row.iter().enumerate() {
                widths[index] = widths[index].max(escape::line(&cell.text).width());
            }
        }

        for row in rows {
            let mut line = String::new();
            for (index, cell) in row.iter().enumerate() {
                line += GAP_BEFORE_COLUMN;
                line += &align(cell, &table.columns[index], widths[index]);
            }
            self.push_line(line.trim_end());
        }

        if table.omitted > 0 {
            self.toned(&format!("  and {} more", table.omitted), Some(Tone::Muted));
        }
    }

    fn push_line(&mut self, line: &str) {
        self.text.push_str(line);
        self.text.push('\n');
    }
}

/// Pads a cell to the column's width. Numbers are aligned to the right, and text to the left.
fn align(cell: &Cell, column: &Column, width: usize) -> String {
    let text = escape::line(&cell.text);
    let padding = " ".repeat(width - text.width());
    if text.is_empty() {
        return padding;
    }
    let painted = paint(style_of(cell.tone), &text);
    if column.numeric { format!("{padding}{painted}") } else { format!("{painted}{padding}") }
}

fn style_of(tone: Option<Tone>) -> Style {
    match tone {
        Some(Tone::Good) => AnsiColor::Green.on_default(),
        Some(Tone::Warn) => AnsiColor::Yellow.on_default(),
        Some(Tone::Bad) => AnsiColor::Red.on_default().bold(),
        Some(Tone::Muted) => Style::new().dimmed(),
        None => Style::new(),
    }
}

/// Puts the text between the escape sequences that start and end a style.
fn paint(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_aligns_text_to_the_left_and_numbers_to_the_right() {
        let table = Table::of([("dqn", 128), ("mamba2", 1), ("tft", 8)], 2, |(model, batch)| {
            vec![("Model", Cell::text(model)), ("Batch", Cell::whole(Some(batch)))]
        });
        let mut page = Page::default();
        page.table(&table);

        let text = anstream::adapter::strip_str(&page.finish()).to_string();
        let lines: Vec<&str> = text.lines().collect();
        assert_eq!(
            lines,
            ["  Model   Batch", "  dqn       128", "  mamba2      1", "  and 1 more"]
        );
    }
}
