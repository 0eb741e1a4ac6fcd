use bitsift_value::DataType;
use bitsift_value::spelling::{DateOrder, DecimalMark};
use serde::{Deserialize, Serialize};

/// How to read data files. Whatever is left at its default is worked out from the files.
///
/// Only `types` and `tags` apply to Parquet and Arrow.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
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
    /// The first row is the header, even if it looks like the rows below it.
    pub header: bool,
    /// Quotation marks are ordinary characters.
    pub no_quotes: bool,
    /// The ASCII character that makes the next quote or delimiter ordinary.
    pub escape: Option<u8>,
    /// The number of lines above the header.
    pub skip_lines: Option<usize>,
    /// The number of lines below the last row, not counting blank ones.
    pub skip_footer: Option<usize>,
    /// Lines that begin with this are left out.
    pub comment: Option<String>,
    /// Rows with the wrong number of fields, and lines that do not fit a log's pattern, are left
    /// out and counted.
    pub skip_bad_lines: bool,
    /// A regular expression for the lines of a log. Its named groups are the columns.
    pub pattern: Option<String>,
    /// The sheet of a workbook, by name.
    pub sheet: Option<String>,
    /// Rows that have only delimiters are left out, and are not rows of NULLs.
    pub skip_empty_rows: bool,
    /// The text encoding, by its WHATWG label, where it is not UTF-8 or marked UTF-16.
    pub encoding: Option<String>,
    /// How to read `03/04/2025`.
    pub date_order: Option<DateOrder>,
    /// How to read `1,234`.
    pub decimal: Option<DecimalMark>,
}

impl ReadOptions {
    /// These options, with what `later` ones set.
    pub fn amended(self, later: &ReadOptions) -> ReadOptions {
        fn joined<T: Clone + PartialEq>(mut old: Vec<T>, new: &[T]) -> Vec<T> {
            old.retain(|it| !new.contains(it));
            [&old[..], new].concat()
        }
        ReadOptions {
            nulls: joined(self.nulls, &later.nulls),
            types: joined(self.types, &later.types),
            tags: joined(self.tags, &later.tags),
            delimiter: later.delimiter.or(self.delimiter),
            no_header: later.no_header || self.no_header && !later.header,
            header: later.header || self.header && !later.no_header,
            no_quotes: later.no_quotes || self.no_quotes,
            escape: later.escape.or(self.escape),
            skip_lines: later.skip_lines.or(self.skip_lines),
            skip_footer: later.skip_footer.or(self.skip_footer),
            comment: later.comment.clone().or(self.comment),
            skip_bad_lines: later.skip_bad_lines || self.skip_bad_lines,
            pattern: later.pattern.clone().or(self.pattern),
            sheet: later.sheet.clone().or(self.sheet),
            skip_empty_rows: later.skip_empty_rows || self.skip_empty_rows,
            encoding: later.encoding.clone().or(self.encoding),
            date_order: later.date_order.or(self.date_order),
            decimal: later.decimal.or(self.decimal),
        }
    }
}
