use bitsift_value::DataType;
use bitsift_value::spelling::{DateOrder, DecimalMark};
use serde::{Deserialize, Serialize};

/// How to read data files. Whatever is left at its default is worked out from the files.
///
/// Only `types` and `tags` apply to Parquet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReadOptions {
    /// Texts that mean NULL in every column.
    pub nulls: Vec<String>,
    /// Columns, by name, that must have a given type.
    pub types: Vec<(String, DataType)>,
    /// Text columns, by name, that are lists of tags, each with what separates those. Without a
    /// separator, `,`, `;` and `|` do, and brackets around the list and quotes around a tag are dropped.
    pub tags: Vec<(String, Option<String>)>,
    /// The ASCII character between fields.
    pub delimiter: Option<u8>,
    /// The first row is data, and columns are named `column0`, `column1` and so on.
    pub no_header: bool,
    /// Quotation marks are ordinary characters.
    pub no_quotes: bool,
    /// The number of lines above the header.
    pub skip_lines: Option<usize>,
    /// Rows that have only delimiters are left out, and are not rows of NULLs.
    pub skip_empty_rows: bool,
    /// The text encoding, by its WHATWG label, where it is not UTF-8 or marked UTF-16.
    pub encoding: Option<String>,
    /// How to read `03/04/2025`.
    pub date_order: Option<DateOrder>,
    /// How to read `1,234`.
    pub decimal: Option<DecimalMark>,
}
