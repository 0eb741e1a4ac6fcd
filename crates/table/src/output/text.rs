//! Rows as lines of text.

use std::io::{self, Write};

use bitsift_query::Answer;
use bitsift_value::{Batch, Result, Value, unique_names};
use rayon::prelude::*;

/// About how much one thread prints at a time, and how many such pieces wait to be written.
const PIECE_BYTES: usize = 128 << 10;
const PIECES_AT_ONCE: usize = 16;

/// The number of rows, unless the query or else the output has failed.
type Written = Result<io::Result<u64>>;

pub(super) fn write_delimited(
    answer: Answer,
    delimiter: u8,
    has_header: bool,
    output: &mut dyn Write,
) -> Written {
    let mut heading = String::new();
    if has_header {
        print_row(answer.fields().iter().map(|it| Value::Text(&it.name)), delimiter, &mut heading);
    }
    write_rows(heading, answer, output, |batch, row, text| {
        print_row(batch.row(row), delimiter, text)
    })
}

/// Adds `values` to `line` as a row of delimited text, with its line end.
pub fn print_row<'a>(values: impl Iterator<Item = Value<'a>>, delimiter: u8, line: &mut String) {
    // Numbers and times hold none of these, so they need no second look.
    let is_usual = matches!(delimiter, b',' | b'\t' | b';' | b'|');
    for value in values {
        match value {
            Value::Text(text) => print_text(text, delimiter, line),
            Value::Null => {}
            _ if !is_usual || matches!(value, Value::List(_)) => {
                print_text(&value.to_string(), delimiter, line)
            }
            _ => value.write(line),
        }
        line.push(delimiter.into());
    }
    line.pop();
    line.push('\n');
}

fn print_text(text: &str, delimiter: u8, line: &mut String) {
    match needs_quotes(text, delimiter) {
        true => line.extend(["\"", &text.replace('"', "\"\""), "\""]),
        false => line.push_str(text),
    }
}

/// Bare, an empty text would be read as NULL and blanks at the ends as padding.
fn needs_quotes(text: &str, delimiter: u8) -> bool {
    let bytes = text.as_bytes();
    matches!(bytes, [] | [b' ' | b'\t', ..] | [.., b' ' | b'\t'])
        || bytes.iter().fold(false, |any, &byte| {
            any | (byte == delimiter) | matches!(byte, b'"' | b'\n' | b'\r')
        })
}

pub(super) fn write_json_lines(answer: Answer, output: &mut dyn Write) -> Written {
    let key = |name: &String| {
        let mut quoted = String::new();
        Value::Text(name).write_json(&mut quoted);
        quoted + ":"
    };
    let names: Vec<&str> = answer.fields().iter().map(|field| field.name.as_str()).collect();
    let keys: Vec<String> = unique_names(&names).iter().map(key).collect();
    write_rows(String::new(), answer, output, |batch, row, line| {
        line.push('{');
        for (key, value) in keys.iter().zip(batch.row(row)) {
            line.push_str(key);
            value.write_json(line);
            line.push(',');
        }
        line.pop();
        line.push_str("}\n");
    })
}

pub(super) fn write_lines(answer: Answer, output: &mut dyn Write) -> Written {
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
) -> Written {
    let mut rows = 0;
    for batch in answer.with_local_times()? {
        let batch = batch?;
        rows += batch.rows as u64;
        // Many rows can share one long text, which the batch holds once.
        let piece_rows = (PIECE_BYTES / batch.widest_row().max(1)).max(1);
        let starts: Vec<usize> = match batch.rows <= piece_rows {
            true => {
                (0..batch.rows).for_each(|row| print(&batch, row, &mut heading));
                Vec::new()
            }
            false => (0..batch.rows).step_by(piece_rows).collect(),
        };
        if let Err(error) = output.write_all(std::mem::take(&mut heading).as_bytes()) {
            return Ok(Err(error));
        }
        for starts in starts.chunks(PIECES_AT_ONCE) {
            bitsift_io::check_interrupt()?;
            let piece = |&start: &usize| {
                let mut text = String::new();
                (start..batch.rows.min(start + piece_rows))
                    .for_each(|row| print(&batch, row, &mut text));
                text
            };
            let pieces: Vec<String> = starts.par_iter().map(piece).collect();
            if let Err(error) = pieces.iter().try_for_each(|it| output.write_all(it.as_bytes())) {
                return Ok(Err(error));
            }
        }
    }
    Ok(output.write_all(heading.as_bytes()).map(|()| rows))
}
