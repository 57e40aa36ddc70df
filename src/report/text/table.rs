//! Lays a table out within a terminal's width.

use unicode_width::UnicodeWidthStr;

use super::style::{paint, style_of};
use super::wrapping;
use crate::report::escape;
use crate::report::table::{Cell, Table, Tone};

const GAP_BEFORE_COLUMN: &str = "  ";
const NO_BREAK_SPACE: &str = "\u{a0}";
/// Text is not wrapped into a narrower column than this, which would hold a word to a line.
const MIN_PROSE_WIDTH: usize = 10;

/// The widest columns wrap their text. If that is not enough, the first column's cells become
/// headings over the others. If that is not enough either, each row becomes a paragraph.
pub fn lines(table: &Table, has_titles: bool, width: usize) -> Vec<String> {
    let titles: Vec<Cell> =
        table.columns.iter().map(|it| Cell::toned(&it.title, Tone::Muted)).collect();
    let titles = if has_titles { Some(titles.as_slice()) } else { None };
    let mut lines = Vec::new();
    if let Some(widths) = column_widths(table, titles, width) {
        for row in titles.into_iter().chain(table.rows.iter().map(Vec::as_slice)) {
            lines.extend(aligned_row(row, table, &widths));
        }
    } else if let Some(grouped) = under_headings(table, titles, width) {
        lines = grouped;
    } else {
        lines.extend(table.rows.iter().flat_map(|row| row_as_prose(row, titles, width)));
    }
    if table.omitted > 0 {
        lines.push(paint(style_of(Some(Tone::Muted)), &format!("  and {} more", table.omitted)));
    }
    lines
}

/// Rows that have the same first cell share a heading.
fn under_headings(table: &Table, titles: Option<&[Cell]>, width: usize) -> Option<Vec<String>> {
    if table.columns.len() < 2 || table.columns[0].numeric {
        return None;
    }
    let mut rest = table.clone();
    rest.remove_column(0);
    let titles = titles.map(|titles| &titles[1..]);
    let widths = column_widths(&rest, titles, width.checked_sub(GAP_BEFORE_COLUMN.len())?)?;
    let indented = |row: &[Cell]| {
        aligned_row(row, &rest, &widths)
            .into_iter()
            .map(|line| GAP_BEFORE_COLUMN.to_owned() + &line)
    };

    let mut lines = Vec::from_iter(titles.into_iter().flat_map(indented));
    for group in table.rows.chunk_by(|a, b| a[0].text == b[0].text) {
        let heading = format!("{GAP_BEFORE_COLUMN}{}", escape::line(&group[0][0].text));
        lines.extend(wrapping::hanging(&heading, width));
        lines.extend(group.iter().flat_map(|row| indented(&row[1..])));
    }
    Some(lines)
}

fn column_widths(table: &Table, titles: Option<&[Cell]>, width: usize) -> Option<Vec<usize>> {
    let mut widths = Vec::new();
    let mut min_widths = Vec::new();
    for (index, column) in table.columns.iter().enumerate() {
        let title = titles.map_or("", |titles| &titles[index].text);
        let mut widest = 0;
        let mut widest_word = wrapping::min_width(title);
        for cell in table.cells_in_column(index) {
            let text = escape::line(&cell.text);
            widest = widest.max(text.width());
            widest_word = widest_word.max(wrapping::min_width(&text));
        }
        // A number stays with its unit.
        let unbroken = if column.numeric { widest } else { widest.min(MIN_PROSE_WIDTH) };
        min_widths.push(widest_word.max(unbroken));
        widths.push(widest.max(title.width()));
    }

    let room = width.checked_sub(GAP_BEFORE_COLUMN.len() * widths.len())?;
    for _ in room..widths.iter().sum() {
        let can_shrink = (0..widths.len()).filter(|&index| widths[index] > min_widths[index]);
        // Wrapping a title costs one line, and wrapping cells one in every row.
        let only_wraps_title = |index: usize| table.columns[index].numeric;
        let widest = can_shrink.max_by_key(|&index| (only_wraps_title(index), widths[index]))?;
        widths[widest] -= 1;
    }
    Some(widths)
}

/// Numbers are aligned to the right, and text to the left.
fn aligned_row(row: &[Cell], table: &Table, widths: &[usize]) -> Vec<String> {
    let wrap = |(cell, &width): (&Cell, &usize)| wrapping::flush(&escape::line(&cell.text), width);
    let cell_lines: Vec<Vec<String>> = row.iter().zip(widths).map(wrap).collect();
    let mut lines = Vec::new();
    for line_number in 0..cell_lines.iter().map(Vec::len).max().unwrap_or(0) {
        let mut line = String::new();
        for (index, cell) in row.iter().enumerate() {
            let text = cell_lines[index].get(line_number).map_or("", String::as_str);
            let padding = " ".repeat(widths[index].saturating_sub(text.width()));
            let text = paint(style_of(cell.tone), text);
            line += GAP_BEFORE_COLUMN;
            line += &if table.columns[index].numeric { padding + &text } else { text + &padding };
        }
        lines.push(line.trim_end().into());
    }
    lines
}

/// As in "Model: dqn, Batch: 128".
fn row_as_prose(row: &[Cell], titles: Option<&[Cell]>, width: usize) -> Vec<String> {
    let mut parts = Vec::new();
    for (index, cell) in row.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        match titles.map(|titles| &titles[index].text) {
            Some(title) if !title.is_empty() => parts.push(format!("{title}: {}", cell.text)),
            _ => parts.push(cell.text.trim_start().into()),
        }
    }
    // A part that fits a line is not broken, so that a number stays with its unit.
    for part in &mut parts {
        *part = escape::line(part).to_string();
        if part.width() + 2 * GAP_BEFORE_COLUMN.len() < width {
            *part = part.replace(' ', NO_BREAK_SPACE);
        }
    }
    let lines = wrapping::hanging(&format!("{GAP_BEFORE_COLUMN}{}", parts.join(", ")), width);
    lines.iter().map(|line| line.replace(NO_BREAK_SPACE, " ")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plain_lines(width: usize) -> Vec<String> {
        let rows = [
            ("dqn", 128, "needs more than the target's memory"),
            ("mamba2", 1, ""),
            ("tft", 8, ""),
        ];
        let table = Table::of(rows, 2, |(model, batch, reason)| {
            vec![
                ("Model", Cell::text(model)),
                ("Safe batch", Cell::whole(Some(batch))),
                ("Reason", Cell::text(reason)),
            ]
        });
        let plain = |line: String| anstream::adapter::strip_str(&line).to_string();
        lines(&table, true, width).into_iter().map(plain).collect()
    }

    #[test]
    fn text_is_aligned_to_the_left_and_numbers_to_the_right() {
        let expected = [
            "  Model   Safe batch  Reason",
            "  dqn            128  needs more than the target's memory",
            "  mamba2           1",
            "  and 1 more",
        ];
        assert_eq!(plain_lines(usize::MAX), expected);
    }

    #[test]
    fn at_any_width_the_lines_fit_and_keep_every_word_whole() {
        for width in 14..70 {
            let lines = plain_lines(width);
            assert!(lines.iter().all(|line| line.len() <= width), "{lines:#?}");
            let text = lines.join(" ");
            for word in ["mamba2", "128", "target's", "memory", "batch"] {
                assert!(text.contains(word), "{lines:#?}");
            }
        }
    }
}
