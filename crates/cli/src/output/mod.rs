//! The formats of a query's result.

mod destination;
mod grid;
pub mod roaring;
mod screen;
mod table;

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use bitsift_table::{Answer, FileFormat};

use crate::arguments::WrongUsage;
use crate::source::TableOptions;
pub use destination::Destination;
pub use grid::grid;
pub use screen::Extent;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Table,
    Csv,
    Tsv,
    Jsonl,
    Parquet,
    Xlsx,
    Roaring,
}

impl Format {
    pub fn of_ending(path: &Path) -> Result<Format, WrongUsage> {
        match FileFormat::of_ending(path) {
            Ok(FileFormat::TSV) => Ok(Format::Tsv),
            Ok(FileFormat::JsonLines) => Ok(Format::Jsonl),
            Ok(FileFormat::Parquet) => Ok(Format::Parquet),
            Ok(FileFormat::Workbook) => Ok(Format::Xlsx),
            Ok(_) => Ok(Format::Csv),
            Err(ending) if ending == "roaring" => Ok(Format::Roaring),
            Err(ending) => Err(WrongUsage(format!(
                "bitsift does not write .{ending} files; the formats are table, csv, tsv, jsonl, parquet, xlsx and roaring"
            ))),
        }
    }

    /// Whether its bytes are no text, and hold the result of one statement.
    pub fn is_binary(self) -> bool {
        matches!(self, Format::Parquet | Format::Xlsx | Format::Roaring)
    }

    pub fn write(
        self,
        answer: Answer,
        options: &TableOptions,
        output: &mut dyn Write,
    ) -> Result<()> {
        let format = match self {
            Format::Table => return table::write(answer.with_local_times()?, output),
            Format::Roaring => {
                let (memory, temporary) = (options.memory(), options.temporary_directory());
                let notice = roaring::write(answer, memory, temporary, output)?;
                notice.iter().for_each(crate::report::notice);
                return Ok(());
            }
            Format::Csv => FileFormat::CSV,
            Format::Tsv => FileFormat::TSV,
            Format::Jsonl => FileFormat::JsonLines,
            Format::Parquet => FileFormat::Parquet,
            Format::Xlsx => FileFormat::Workbook,
        };
        Ok(format.write_within(answer, &options.temporary_directory(), output)?.map(drop)?)
    }
}
