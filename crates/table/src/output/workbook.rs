//! Rows as the one sheet of a workbook. A value that a cell would round or cannot show is written
//! as text, and text is never a formula.

use std::io::{self, Seek, Write};
use std::ops::Range;
use std::path::Path;

use bitsift_io::{PathContext, check_interrupt};
use bitsift_query::Answer;
use bitsift_value::{DataType, Error, Field, NANOS_PER_DAY, Result, Value, excerpt};
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

const MOST_ROWS: u32 = 1 << 20;
const MOST_COLUMNS: usize = 1 << 14;
/// In UTF-16's units.
const LONGEST_TEXT: usize = 32_767;
/// Excel keeps 15 digits of a number.
const EXACT_BELOW: u128 = 1_000_000_000_000_000;
/// From 1900-03-01, before which programs count days differently, to 9999-12-31.
const DAYS: Range<i64> = -25_508..2_932_897;
const SERIAL_OF_1970: i64 = 25_569;
const NANOS_PER_MILLI: i128 = 1_000_000;
/// No cell's markup is longer, nor is a byte of text once it is escaped.
const CELL_BYTES: u64 = 80;
const ESCAPED_BYTES: u64 = 7;

/// Nothing reaches `output` unless all rows fit. They wait in `temporary`.
pub(super) fn write(
    answer: Answer,
    temporary: &Path,
    output: &mut dyn Write,
) -> Result<io::Result<u64>> {
    let answer = answer.with_local_times()?;
    let fields = answer.fields().to_vec();
    if fields.len() > MOST_COLUMNS {
        return Err(too_large(format!("has over {MOST_COLUMNS} columns")));
    }
    let failed = |cause: XlsxError| -> Error {
        let (path, cause) = (temporary.to_owned(), io::Error::other(cause));
        bitsift_io::Error::System { action: "make a workbook in", path, cause }.into()
    };
    let mut workbook = Workbook::new();
    let cells =
        workbook.set_tempdir(temporary).and_then(|it| it.add_worksheet_with_constant_memory());
    let mut sheet = Sheet { cells: cells.map_err(failed)?, row: 0, bytes: 0, text: String::new() };
    for field in &fields {
        check_length(&field.name, field)?;
    }
    sheet.write_header(&fields).map_err(failed)?;
    let formats: Vec<Formats> = fields.iter().map(|it| Formats::of(it.data_type)).collect();
    for batch in answer {
        let batch = batch?;
        if sheet.row as usize + batch.rows >= MOST_ROWS as usize {
            return Err(too_large(format!("has over {} rows below its header", MOST_ROWS - 1)));
        }
        for row in 0..batch.rows {
            check_interrupt()?;
            sheet.row += 1;
            for (column, value) in batch.row(row).enumerate() {
                sheet.text.clear();
                value.write(&mut sheet.text);
                check_length(&sheet.text, &fields[column])?;
                sheet.write(column as u16, value, &formats[column]).map_err(failed)?;
            }
        }
    }
    let (rows, may_be_large) = (sheet.row.into(), sheet.bytes > u32::MAX.into());
    // The library's writer must be one that other threads could take.
    let mut file = tempfile::tempfile_in(temporary).at("create a file in", temporary)?;
    workbook.use_zip_large_file(may_be_large).save_to_writer(&mut file).map_err(failed)?;
    file.rewind().at("read a file in", temporary)?;
    Ok(io::copy(&mut file, output).map(|_| rows))
}

fn too_large(problem: String) -> Error {
    Error::query(format!("the result {problem}, which is the most that a sheet holds"))
        .with_help("narrow it, or write CSV or Parquet")
}

fn check_length(text: &str, field: &Field) -> Result<()> {
    if text.len() <= LONGEST_TEXT || text.encode_utf16().count() <= LONGEST_TEXT {
        return Ok(());
    }
    let name = excerpt(&field.name);
    Err(too_large(format!("has a text of over {LONGEST_TEXT} characters in column {name}")))
}

/// How a column's numbers are shown.
struct Formats {
    plain: Format,
    /// For a time with a fraction of a second.
    fine: Format,
}

impl Formats {
    fn of(data_type: DataType) -> Formats {
        let shown = |fraction: &str| {
            let code = match (data_type, data_type.scale()) {
                (DataType::Date, _) => "yyyy-mm-dd".into(),
                (DataType::Timestamp, _) => format!("yyyy-mm-dd hh:mm:ss{fraction}"),
                (DataType::TimestampTz, _) => format!("yyyy-mm-dd hh:mm:ss{fraction}\"+00\""),
                (_, Some(0)) => "0".into(),
                (_, Some(scale @ ..=30)) => format!("0.{}", "0".repeat(scale.into())),
                _ => return Format::new(),
            };
            Format::new().set_num_format(code)
        };
        Formats { plain: shown(""), fine: shown(".000") }
    }
}

struct Sheet<'a> {
    cells: &'a mut Worksheet,
    row: u32,
    /// The most that it can take so far, unpacked.
    bytes: u64,
    /// The current value, printed.
    text: String,
}

impl Sheet<'_> {
    fn write_header(&mut self, fields: &[Field]) -> std::result::Result<(), XlsxError> {
        let bold = Format::new().set_bold();
        for (column, Field { name, data_type }) in (0..).zip(fields) {
            // In too narrow a column, a date or a long number shows as ####.
            let least = if data_type.is_timestamp() { 26 } else { 16 };
            self.cells
                .set_column_width(column, (name.chars().count() + 2).clamp(least, 50) as f64)?;
            self.cells.write_string_with_format(0, column, name, &bold)?;
        }
        self.cells.set_freeze_panes(1, 0).map(drop)
    }

    fn write(
        &mut self,
        column: u16,
        value: Value,
        formats: &Formats,
    ) -> std::result::Result<(), XlsxError> {
        self.bytes += CELL_BYTES + ESCAPED_BYTES * self.text.len() as u64;
        let is_fine =
            matches!(value, Value::Timestamp(_) | Value::TimestampTz(_)) && self.text.contains('.');
        let format = if is_fine { &formats.fine } else { &formats.plain };
        match (value, number(value, &self.text)) {
            (Value::Null, _) => return Ok(()),
            (Value::Boolean(truth), _) => self.cells.write_boolean(self.row, column, truth),
            (_, Some(number)) => {
                self.cells.write_number_with_format(self.row, column, number, format)
            }
            (_, None) => self.cells.write_string(self.row, column, &self.text),
        }
        .map(drop)
    }
}

/// The number that stands for all of `value`, which is `printed` so, if a cell has one.
fn number(value: Value, printed: &str) -> Option<f64> {
    let is_exact = match value {
        Value::Integer(units) => units.unsigned_abs() < EXACT_BELOW,
        Value::Decimal { mut units, scale } => {
            for _ in 0..scale {
                units /= if units % 10 == 0 { 10 } else { break };
            }
            units.unsigned_abs() < EXACT_BELOW
        }
        Value::Real(number) => number.is_finite(),
        Value::Double(number) => number.is_normal() || number == 0.0,
        Value::Date(days) => return DAYS.contains(&days).then(|| (days + SERIAL_OF_1970) as f64),
        Value::Timestamp(nanos) | Value::TimestampTz(nanos) => {
            let day = i128::from(NANOS_PER_DAY);
            let days = i64::try_from(nanos.div_euclid(day)).ok().filter(|it| DAYS.contains(it))?;
            let time = nanos.rem_euclid(day) as f64 / day as f64;
            return (nanos % NANOS_PER_MILLI == 0).then_some((days + SERIAL_OF_1970) as f64 + time);
        }
        _ => false,
    };
    is_exact.then(|| printed.parse().ok()).flatten()
}
