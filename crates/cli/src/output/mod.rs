//! The formats of a query's result.

mod delimited;
mod jsonl;
mod roaring;
mod table;

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use bitsift_table::{Answer, Batch};
use rayon::prelude::*;

use crate::arguments::WrongUsage;
use crate::source::TableOptions;
pub use delimited::print_row;
pub use table::grid;

/// About how much one thread prints at a time, and how many such pieces wait to be written.
const PIECE_BYTES: usize = 256 << 10;
const PIECES_AT_ONCE: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Tsv,
    Jsonl,
    Parquet,
    Roaring,
}

impl Format {
    pub fn of_ending(path: &Path) -> Result<Format, WrongUsage> {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        match ending.as_str() {
            "tsv" | "tab" => Ok(Format::Tsv),
            "jsonl" | "ndjson" | "json" => Ok(Format::Jsonl),
            "roaring" => Ok(Format::Roaring),
            "parquet" | "pq" => Ok(Format::Parquet),
            "xlsx" | "xls" | "gz" | "zst" => Err(WrongUsage(format!(
                "bitsift does not write .{ending} files; the formats are table, csv, tsv, jsonl, parquet and roaring"
            ))),
            _ => Ok(Format::Csv),
        }
    }

    /// Whether its bytes are no text, and hold the result of one statement.
    pub fn is_binary(self) -> bool {
        matches!(self, Format::Parquet | Format::Roaring)
    }

    pub fn write(
        self,
        answer: Answer,
        options: &TableOptions,
        output: &mut dyn Write,
    ) -> Result<()> {
        match self {
            Format::Table => table::write(answer, output),
            Format::Csv => delimited::write(answer, b',', output),
            Format::Tsv => delimited::write(answer, b'\t', output),
            Format::Jsonl => jsonl::write(answer, output),
            Format::Parquet => Ok(answer.write_parquet(output)??),
            Format::Roaring => roaring::write(answer, options, output),
        }
    }
}

/// Writes the first column, a value a line.
pub fn write_lines(answer: Answer, output: &mut dyn Write) -> Result<()> {
    write_rows(String::new(), answer, output, |batch, row, text| {
        batch.value(row, 0).write(text);
        text.push('\n');
    })
}

/// Prints rows on all threads and writes them in order. The heading waits for the first rows, so
/// a query that fails at once writes nothing.
fn write_rows(
    mut heading: String,
    answer: Answer,
    output: &mut dyn Write,
    print: impl Fn(&Batch, usize, &mut String) + Sync,
) -> Result<()> {
    for batch in answer {
        let batch = batch?;
        // Many rows can share one long text, which the batch holds once.
        let piece_rows = (PIECE_BYTES / batch.widest_row().max(1)).max(1);
        if batch.rows() <= piece_rows {
            (0..batch.rows()).for_each(|row| print(&batch, row, &mut heading));
            output.write_all(std::mem::take(&mut heading).as_bytes())?;
            continue;
        }
        output.write_all(std::mem::take(&mut heading).as_bytes())?;
        let starts: Vec<usize> = (0..batch.rows()).step_by(piece_rows).collect();
        for starts in starts.chunks(PIECES_AT_ONCE) {
            bitsift_io::check_interrupt()?;
            let piece = |&start: &usize| {
                let mut text = String::new();
                (start..batch.rows().min(start + piece_rows))
                    .for_each(|row| print(&batch, row, &mut text));
                text
            };
            let pieces: Vec<String> = starts.par_iter().map(piece).collect();
            pieces.iter().try_for_each(|piece| output.write_all(piece.as_bytes()))?;
        }
    }
    Ok(output.write_all(heading.as_bytes())?)
}
