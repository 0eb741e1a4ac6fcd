//! Record batches as input. The Python suite has every type and encoding.

use std::sync::Arc;

use bitsift_table::arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};
use bitsift_table::arrow_schema::ArrowError;
use bitsift_table::{ArrowRows, Builder, Error, Index, Repeats};

use super::{assert_mentions, rows};

fn batch(numbers: impl IntoIterator<Item = i64>) -> RecordBatch {
    let column: ArrayRef = Arc::new(Int64Array::from_iter_values(numbers));
    RecordBatch::try_from_iter([("n", column)]).unwrap()
}

fn stream(batches: Vec<Result<RecordBatch, ArrowError>>) -> ArrowRows {
    RecordBatchIterator::new(batches, batch([]).schema()).into()
}

#[test]
fn slices_and_segments_keep_every_row_in_its_place() {
    let builder =
        Builder { memory: Some(16 << 20), segment_rows: Some(50_000), ..Builder::default() };
    let batches = [0..1, 1..1, 1..100_001, 100_001..100_500].map(|it| Ok(batch(it)));
    let index = builder.build_transient_from_arrow(stream(batches.into())).unwrap().index;
    assert_eq!((index.rows(), index.count("n = rowid").unwrap()), (100_500, 100_500));
}

#[test]
fn a_stream_that_fails_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (builder, path) =
        (Builder { replace: true, ..Builder::default() }, folder.path().join("t"));
    builder.build_from_arrow(stream(vec![Ok(batch([1]))]), &path).unwrap();
    let failing =
        |cause: Error| stream(vec![Ok(batch([2])), Err(ArrowError::ExternalError(cause.into()))]);
    let built = builder.build_from_arrow(failing(Error::Interrupted), &path);
    assert!(matches!(built, Err(Error::Interrupted)));
    let broken = stream(vec![Ok(batch([2])), Err(ArrowError::ParseError("no number".into()))]);
    let appended = builder.append_from_arrow(broken.named("the feed"), &path, Repeats::Refuse);
    assert_mentions(appended.unwrap_err(), &["the feed: ", "no number"]);
    assert_eq!(rows(&Index::open(&path).unwrap(), "FROM t"), ["1"]);
}
