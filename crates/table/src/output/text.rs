//! Rows as lines of text.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use bitsift_query::{Answer, encode_and_write};
use bitsift_value::{Batch, Result, Value, unique_names};
use rayon::prelude::*;

use super::delimited::{print_row, print_rows};

/// About how much one thread prints at a time, and how many such pieces are printed at once.
const PIECE_BYTES: usize = 128 << 10;
const PIECES_AT_ONCE: usize = 24;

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
    write_rows(heading, answer, output, |batch, rows, room| {
        let mut text = Vec::with_capacity(room);
        print_rows(batch, rows, delimiter, &mut text);
        text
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
    write_each_row(answer, output, |batch, row, line| {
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
    write_each_row(answer, output, |batch, row, text| {
        batch.value(row, 0).write(text);
        text.push('\n');
    })
}

fn write_each_row(
    answer: Answer,
    output: &mut dyn Write,
    print: impl Fn(&Batch, usize, &mut String) + Sync,
) -> Written {
    write_rows(String::new(), answer, output, |batch, rows, room| {
        let mut text = String::with_capacity(room);
        rows.for_each(|row| print(batch, row, &mut text));
        text.into_bytes()
    })
}

/// Prints rows on all threads and writes them in order. `print` is told about how many bytes they
/// take. The heading waits for the first rows, so a query that fails at once writes nothing.
fn write_rows(
    mut heading: String,
    answer: Answer,
    output: &mut dyn Write,
    print: impl Fn(&Batch, Range<usize>, usize) -> Vec<u8> + Sync,
) -> Written {
    let mut rows = 0;
    let parts = answer.with_local_times()?.flat_map(|batch| match batch {
        Ok(batch) => {
            rows += batch.rows as u64;
            Part::all_of(batch).map(Ok).collect()
        }
        Err(error) => vec![Err(error)],
    });
    let encode = |Part { batch, rows, row_bytes }| {
        let step = Part::piece_rows(row_bytes);
        let piece = |start: usize| {
            let rows = start..rows.end.min(start + step);
            print(&batch, rows.clone(), rows.len() * row_bytes)
        };
        let mut pieces = match rows.len() <= step {
            true => vec![piece(rows.start)],
            false => rows.clone().into_par_iter().step_by(step).map(piece).collect(),
        };
        if !heading.is_empty() {
            pieces[0].splice(..0, std::mem::take(&mut heading).into_bytes());
        }
        Ok(pieces)
    };
    let written = encode_and_write(parts, encode, output)?;
    Ok(written.and_then(|()| output.write_all(heading.as_bytes())).map(|()| rows))
}

/// The rows that are printed at once.
struct Part {
    batch: Arc<Batch>,
    rows: Range<usize>,
    /// Many rows can share one long text, which the batch holds once.
    row_bytes: usize,
}

impl Part {
    /// Each with about its size in print.
    fn all_of(batch: Batch) -> impl Iterator<Item = (Part, usize)> {
        let (row_bytes, batch) = (batch.widest_row().max(1), Arc::new(batch));
        let step = PIECES_AT_ONCE * Part::piece_rows(row_bytes);
        (0..batch.rows).step_by(step).map(move |start| {
            let rows = start..batch.rows.min(start + step);
            let bytes = rows.len() * row_bytes;
            (Part { batch: batch.clone(), rows, row_bytes }, bytes)
        })
    }

    fn piece_rows(row_bytes: usize) -> usize {
        (PIECE_BYTES / row_bytes).max(1)
    }
}
