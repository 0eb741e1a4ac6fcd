//! Any bytes are a table or an error, under any options. Any texts that are written as RFC 4180
//! says come back as they were.
#![no_main]

use bitsift_fuzz::tables::{Row, read};
use bitsift_table::{DataType, DateOrder, DecimalMark, ReadOptions};

const NAMES: [&str; 3] = ["a", "b", "c"];

fn options(choices: u16) -> ReadOptions {
    let has = |bit: u32| choices >> bit & 1 == 1;
    ReadOptions {
        delimiter: has(1).then_some(b','),
        no_header: has(2),
        header: has(3) && !has(2),
        no_quotes: has(4),
        escape: has(5).then_some(b'\\'),
        skip_lines: has(6).then_some(1),
        skip_footer: has(7).then_some(1),
        comment: has(8).then(|| "#".into()),
        skip_bad_lines: has(9),
        skip_empty_rows: has(10),
        encoding: has(11).then(|| "windows-1252".into()),
        date_order: has(12).then_some(DateOrder::DayFirst),
        decimal: has(13).then_some(DecimalMark::Comma),
        nulls: has(14).then(|| "-".into()).into_iter().collect(),
        tags: has(15).then(|| ("tags".into(), None)).into_iter().collect(),
        ..ReadOptions::default()
    }
}

/// The zero bytes in `text` part its cells, and an empty one is NULL.
fn write_and_read(text: &str, quotes_all: bool, line_end: &str) {
    let cells: Vec<&str> = text.split('\0').collect();
    let cell = |it: &&str| (!it.is_empty()).then(|| it.to_string());
    let rows: Vec<Row> =
        cells.chunks_exact(NAMES.len()).map(|row| row.iter().map(cell).collect()).collect();
    let written = |cell: &Option<String>| match cell {
        // Blanks around a field are dropped unless it is quoted.
        Some(it) if quotes_all || it.contains(['"', ',', '\r', '\n']) || it.trim() != it => {
            format!("\"{}\"", it.replace('"', "\"\""))
        }
        _ => cell.clone().unwrap_or_default(),
    };
    let mut file = NAMES.join(",") + line_end;
    for row in &rows {
        file += &(row.iter().map(written).collect::<Vec<_>>().join(",") + line_end);
    }
    let options = ReadOptions {
        types: NAMES.map(|it| (it.into(), DataType::Text)).into(),
        delimiter: Some(b','),
        header: true,
        skip_lines: Some(0),
        skip_footer: Some(0),
        ..ReadOptions::default()
    };
    // Some contents are refused on purpose, such as those that look binary. None may be misread.
    if let Ok(table) = read("t.csv", file.as_bytes(), options) {
        assert_eq!(table.rows, rows, "{file:?}");
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choices, content)) = input.split_first_chunk() else { return };
    let choices = u16::from_le_bytes(choices);
    if choices & 1 == 0 {
        let _ = read("t.csv", content, options(choices));
    } else {
        let line_end = if choices & 4 == 0 { "\n" } else { "\r\n" };
        write_and_read(&String::from_utf8_lossy(content), choices & 2 != 0, line_end);
    }
});
