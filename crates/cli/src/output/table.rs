//! Rows for people to read, in a pipe or a file. Nothing is left out.

use std::io::Write;

use bitsift_table::{Answer, Value};

use super::grid;

/// A long result is drawn in pages, so that it streams.
pub(super) const PAGE_ROWS: usize = 1000;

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
