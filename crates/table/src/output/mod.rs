//! A result as a file.

mod copy;
mod delimited;
mod text;
mod workbook;

use std::io::{self, Write};
use std::path::Path;

use bitsift_query::Answer;
use bitsift_value::Result;

pub(crate) use self::copy::copy;
pub use self::delimited::print_row;

/// How a result is written.
///
/// ```
/// use bitsift_table::{Database, FileFormat};
///
/// let (answer, mut bytes) = (Database::default().query("SELECT 1 AS n, 'a,b' AS s")?, Vec::new());
/// assert_eq!(FileFormat::CSV.write(answer, &mut bytes)??, 1);
/// assert_eq!(bytes, b"n,s\n1,\"a,b\"\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    /// Text that is quoted so that reading it back gives the same values.
    Delimited {
        /// The character between fields.
        delimiter: u8,
        /// Whether the first line has the names.
        has_header: bool,
    },
    /// One JSON object a line.
    JsonLines,
    /// Parquet.
    Parquet,
    /// An Excel workbook of one sheet, in which text is always text. A result that is too large
    /// for a sheet is an error.
    Workbook,
    /// The first column, a bare value a line.
    Lines,
}

impl FileFormat {
    /// With commas and a header.
    pub const CSV: FileFormat = FileFormat::Delimited { delimiter: b',', has_header: true };
    /// With tabs and a header.
    pub const TSV: FileFormat = FileFormat::Delimited { delimiter: b'\t', has_header: true };

    /// The one with this name or ending, in lower case.
    pub fn named(name: &str) -> Option<FileFormat> {
        match name {
            "csv" => Some(FileFormat::CSV),
            "tsv" | "tab" => Some(FileFormat::TSV),
            "jsonl" | "ndjson" | "json" => Some(FileFormat::JsonLines),
            "parquet" | "pq" => Some(FileFormat::Parquet),
            "xlsx" => Some(FileFormat::Workbook),
            _ => None,
        }
    }

    /// The one that the ending of `path` asks for; CSV if that means nothing. The error is an
    /// ending that promises something else.
    pub fn of_ending(path: &Path) -> std::result::Result<FileFormat, String> {
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        match ending.as_str() {
            "xls" | "xlsm" | "zip" | "roaring" | "sift" => Err(ending),
            "arrow" | "arrows" | "feather" | "ipc" => Err(ending),
            _ if bitsift_io::has_compressed_ending(path) => Err(ending),
            other => Ok(FileFormat::named(other).unwrap_or(FileFormat::CSV)),
        }
    }

    /// Writes the rows of `answer`, and returns their number. The inner error is that of `output`.
    pub fn write(self, answer: Answer, output: &mut dyn Write) -> Result<io::Result<u64>> {
        self.write_within(answer, &std::env::temp_dir(), output)
    }

    /// The same, with a workbook's rows waiting in the folder `temporary`.
    pub fn write_within(
        self,
        answer: Answer,
        temporary: &Path,
        output: &mut dyn Write,
    ) -> Result<io::Result<u64>> {
        match self {
            FileFormat::Delimited { delimiter, has_header } => {
                text::write_delimited(answer, delimiter, has_header, output)
            }
            FileFormat::JsonLines => text::write_json_lines(answer, output),
            FileFormat::Parquet => answer.write_parquet_rows(output),
            FileFormat::Workbook => workbook::write(answer, temporary, output),
            FileFormat::Lines => text::write_lines(answer, output),
        }
    }
}
