//! Reads bytes as a data file, all the way to an index and back.

use bitsift_table::{Answer, Builder, Field, ReadOptions, Result, Value};

/// Each value as it is printed, or `None` for NULL.
pub type Row = Vec<Option<String>>;

/// What a file held.
pub struct Table {
    /// Its columns.
    pub fields: Vec<Field>,
    /// Its rows.
    pub rows: Vec<Row>,
}

/// The rows of the first batches. There are more than `most` if some may be left out.
pub fn printed(answer: Answer, most: usize) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for batch in answer {
        let (batch, print) = (batch?, |it: Value| (it != Value::Null).then(|| it.to_string()));
        rows.extend((0..batch.rows()).map(|row| batch.row(row).map(print).collect::<Row>()));
        if rows.len() > most {
            break;
        }
    }
    Ok(rows)
}

/// A file may be refused. One that is taken must give a sound index, with rows that can be read.
pub fn read(name: &str, content: &[u8], options: ReadOptions) -> Result<Table> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join(name);
    std::fs::write(&file, content).unwrap();
    let builder = Builder { read: options, memory: Some(256 << 20), ..Builder::default() };
    let index = builder.build_transient(&[file])?.index;
    index.verify().unwrap();
    let (answer, most) = (index.query("FROM t").unwrap(), 100_000);
    let (fields, rows) = (answer.fields().to_vec(), printed(answer, most).unwrap());
    assert!(rows.len() > most || rows.len() as u64 == index.rows());
    Ok(Table { fields, rows })
}
