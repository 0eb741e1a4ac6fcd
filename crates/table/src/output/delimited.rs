//! Values as the fields of CSV or TSV.

use std::ops::Range;

use bitsift_value::{Batch, Column, DataType, Strings, Value, Values};

/// Adds `values` to `line` as a row of delimited text, with its line end.
pub fn print_row<'a>(values: impl Iterator<Item = Value<'a>>, delimiter: u8, line: &mut String) {
    for value in values {
        print_value(value, delimiter, line);
        line.push(delimiter.into());
    }
    line.pop();
    line.push('\n');
}

/// What [`print_row`] gives for each of `rows`.
pub(super) fn print_rows(batch: &Batch, rows: Range<usize>, delimiter: u8, text: &mut Vec<u8>) {
    let printer = |column| (column, Printer::new(column, rows.len(), delimiter));
    let printers: Vec<(&Column, Printer)> = batch.columns.iter().map(printer).collect();
    let (mut digits, mut field) = (itoa::Buffer::new(), String::new());
    for row in rows {
        for (column, printer) in &printers {
            match *printer {
                _ if column.is_null(row) => {}
                Printer::Integers(keys) => match keys[row] {
                    digit @ 0..10 => text.push(b'0' + digit as u8),
                    number => text.extend_from_slice(digits.format(number).as_bytes()),
                },
                Printer::Texts { strings, ids, are_bare }
                    if are_bare || !needs_quotes(strings.get(ids[row]), delimiter) =>
                {
                    text.extend_from_slice(strings.get(ids[row]))
                }
                _ => {
                    field.clear();
                    let value = Value::of_cell(column.cell(row), column.data_type);
                    print_value(value, delimiter, &mut field);
                    text.extend_from_slice(field.as_bytes());
                }
            }
            text.push(delimiter);
        }
        text.pop();
        text.push(b'\n');
    }
}

/// The columns whose values can go straight into the text.
#[derive(Clone, Copy)]
enum Printer<'a> {
    Integers(&'a [i64]),
    Texts {
        strings: &'a Strings,
        ids: &'a [u32],
        /// Whether it is known that none needs quotes.
        are_bare: bool,
    },
    Other,
}

impl<'a> Printer<'a> {
    fn new(column: &'a Column, rows: usize, delimiter: u8) -> Printer<'a> {
        match (&column.values, column.data_type) {
            (Values::Narrow(keys), DataType::BigInt) if is_usual(delimiter) => {
                Printer::Integers(keys)
            }
            (Values::Text { strings, ids }, DataType::Text) => {
                let are_few = strings.len() + strings.total_length() / 16 < rows;
                let are_bare = are_few && !strings.iter().any(|it| needs_quotes(it, delimiter));
                Printer::Texts { strings, ids, are_bare }
            }
            _ => Printer::Other,
        }
    }
}

/// Numbers and times hold none of these, so they need no second look.
fn is_usual(delimiter: u8) -> bool {
    matches!(delimiter, b',' | b'\t' | b';' | b'|')
}

#[inline(always)]
fn print_value(value: Value, delimiter: u8, line: &mut String) {
    match value {
        Value::Text(text) => print_text(text, delimiter, line),
        Value::Null => {}
        _ if !is_usual(delimiter) || matches!(value, Value::List(_)) => {
            print_text(&value.to_string(), delimiter, line)
        }
        _ => value.write(line),
    }
}

fn print_text(text: &str, delimiter: u8, line: &mut String) {
    if !needs_quotes(text.as_bytes(), delimiter) {
        return line.push_str(text);
    }
    // Each quote inside is doubled by ending one piece and starting the next.
    for piece in text.split('"') {
        line.extend(["\"", piece, "\""]);
    }
}

/// Bare, an empty text would be read as NULL and blanks at the ends as padding.
#[inline]
fn needs_quotes(text: &[u8], delimiter: u8) -> bool {
    let has_special = |bytes: &[u8]| {
        let is_special =
            |byte| (byte == delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
        bytes.iter().fold(false, |any, &byte| any | is_special(byte))
    };
    // A vector at a time, of which the last overlaps the one before.
    matches!(text, [] | [b' ' | b'\t', ..] | [.., b' ' | b'\t'])
        || match text.last_chunk::<16>() {
            Some(last) => {
                text.as_chunks::<16>().0.iter().any(|it| has_special(it)) || has_special(last)
            }
            None => has_special(text),
        }
}
