//! Rows for people to read.

use std::io::Write;

use bitsift_table::{Answer, Value};
use comfy_table::{CellAlignment, Table, presets};

/// A long result is drawn in pages, so that it streams.
const PAGE_ROWS: usize = 1000;

pub fn write(answer: Answer, output: &mut dyn Write) -> anyhow::Result<()> {
    let fields = answer.fields().to_vec();
    let headings: Vec<_> =
        fields.iter().map(|field| (field.name.as_str(), field.data_type.is_number())).collect();
    let mut page = Vec::new();
    for batch in answer {
        let batch = batch?;
        for row in 0..batch.rows() {
            if page.len() == PAGE_ROWS {
                bitsift_io::check_interrupt()?;
                writeln!(output, "{}", grid(&headings, page.drain(..)))?;
            }
            let show =
                |value: Value| if value == Value::Null { "NULL".into() } else { value.to_string() };
            page.push(batch.row(row).map(show).collect());
        }
    }
    Ok(writeln!(output, "{}", grid(&headings, page.into_iter()))?)
}

/// Draws `rows` under `headings`, each of which says whether its column aligns to the right.
pub fn grid(headings: &[(&str, bool)], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED);
    table.set_header(headings.iter().map(|(heading, _)| escape(heading)));
    table.add_rows(rows.map(|row| row.iter().map(|cell| escape(cell)).collect::<Vec<_>>()));
    for (column, _) in
        table.column_iter_mut().zip(headings).filter(|(_, (_, is_number))| *is_number)
    {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.to_string()
}

/// Keeps data from steering the terminal, or turning the line around.
fn escape(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control()
            || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
