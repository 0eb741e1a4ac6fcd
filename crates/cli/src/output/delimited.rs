//! CSV and TSV, quoted so that reading them back gives the same values.

use std::io::Write;

use bitsift_table::{Answer, Value};

pub fn write(answer: Answer, delimiter: u8, output: &mut dyn Write) -> anyhow::Result<()> {
    let mut heading = String::new();
    print_row(
        answer.fields().iter().map(|field| Value::Text(&field.name)),
        delimiter,
        &mut heading,
    );
    super::write_rows(heading, answer, output, |batch, row, text| {
        print_row(batch.row(row), delimiter, text)
    })
}

pub fn print_row<'a>(values: impl Iterator<Item = Value<'a>>, delimiter: u8, line: &mut String) {
    for value in values {
        match value {
            Value::Text(text) => print_text(text, delimiter, line),
            Value::List(_) => print_text(&value.to_string(), delimiter, line),
            value => value.write(line),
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
        || bytes.iter().any(|&byte| byte == delimiter || matches!(byte, b'"' | b'\n' | b'\r'))
}
