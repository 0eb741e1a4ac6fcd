//! The table engine, through its public interface. One test program links faster than many.

mod arrow_batches;
mod changed_kinds;
mod changes;
mod changing_files;
mod column_names;
mod confinement;
mod csv_files;
mod damage;
mod databases;
mod exports;
mod expressions;
mod functions;
mod joins;
mod json_files;
mod known_answers;
mod logs;
mod nested_fields;
mod parameters;
mod parquet_files;
mod parts;
mod plans;
mod random;
mod rotated_logs;
mod several_files;
mod sharing;
mod sql_errors;
mod subqueries;
mod system_tables;
mod tags;
mod time_zones;
mod together;
mod upserts;
mod urls;
mod wide_tables;

use bitsift_table::{Builder, Built, Index, Result, Value};

/// Indexes `content` as a file called `data.csv`.
fn build_with(builder: &Builder, content: impl AsRef<[u8]>) -> Result<Built> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data.csv");
    std::fs::write(&path, content).unwrap();
    builder.build_transient(&[path])
}

fn index(content: impl AsRef<[u8]>) -> Index {
    build_with(&Builder::default(), content).unwrap().index
}

/// The same table as a Parquet file.
fn parquet_of(csv: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    index(csv).query("FROM t").unwrap().write_parquet(&mut bytes).unwrap().unwrap();
    bytes
}

/// A temporary folder with these files in and below it.
fn folder_with(files: &[(&str, impl AsRef<[u8]>)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    folder
}

/// Each row's values as printed, with NULL as `None`.
fn try_cells(index: &Index, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
    let mut rows = Vec::new();
    for batch in index.query(sql)? {
        let batch = batch?;
        let print = |value: Value| (value != Value::Null).then(|| value.to_string());
        rows.extend((0..batch.rows()).map(|row| batch.row(row).map(print).collect()));
    }
    Ok(rows)
}

/// Each row as its values between `|`.
fn rows(index: &Index, sql: &str) -> Vec<String> {
    let join = |row: Vec<Option<String>>| {
        row.iter().map(|cell| cell.as_deref().unwrap_or("NULL")).collect::<Vec<_>>().join("|")
    };
    try_cells(index, sql).unwrap().into_iter().map(join).collect()
}

fn types(index: &Index) -> Vec<String> {
    index.fields().iter().map(|field| field.data_type.to_string()).collect()
}

#[track_caller]
fn assert_mentions(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} are not all in: {message}");
}
