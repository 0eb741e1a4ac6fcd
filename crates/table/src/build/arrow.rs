//! Indexes Arrow's record batches.

use std::path::Path;

use bitsift_ingest::ArrowRows;
use bitsift_store::Draft;
use bitsift_value::Result;

use crate::{Builder, Built};

impl Builder<'_> {
    /// Like [`build`](Self::build), for any [`RecordBatchReader`](arrow_array::RecordBatchReader) or
    /// other [`ArrowRows`]. The table is called `t`, and its columns get the types that they would
    /// from a Parquet file. Batches are read once, one at a time, and are copied nowhere.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use bitsift_table::arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};
    /// use bitsift_table::{ArrowRows, Builder, Repeats};
    ///
    /// let stock = |ids: Vec<i64>, counts: Vec<i64>| {
    ///     let column = |values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef;
    ///     RecordBatch::try_from_iter([("id", column(ids)), ("count", column(counts))])
    /// };
    /// let folder = tempfile::tempdir()?;
    /// let (builder, path) = (Builder::default(), folder.path().join("stock.sift"));
    /// let schema = stock(vec![], vec![])?.schema();
    ///
    /// let batches = [stock(vec![1, 2], vec![10, 0]), stock(vec![3], vec![0])];
    /// builder.build_from_arrow(RecordBatchIterator::new(batches, schema.clone()), &path)?;
    /// let new = ArrowRows::held(&schema, [stock(vec![4], vec![7])?]);
    /// builder.append_from_arrow(new, &path, Repeats::Refuse)?;
    /// let refilled = ArrowRows::held(&schema, [stock(vec![2], vec![5])?]);
    /// let index = builder.upsert_from_arrow(refilled, &path, &["id"], Repeats::Refuse)?.index;
    /// assert_eq!((index.rows(), index.count("count = 0")?), (4, 1));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn build_from_arrow(
        &self,
        rows: impl Into<ArrowRows>,
        path: impl AsRef<Path>,
    ) -> Result<Built> {
        self.fill_from_arrow(rows.into(), self.draft(&[] as &[&Path], path.as_ref())?)
    }

    /// Like [`build_transient`](Self::build_transient), for the rows that
    /// [`build_from_arrow`](Self::build_from_arrow) takes.
    pub fn build_transient_from_arrow(&self, rows: impl Into<ArrowRows>) -> Result<Built> {
        self.fill_from_arrow(rows.into(), Draft::transient(self.temporary_directory()))
    }

    fn fill_from_arrow(&self, rows: ArrowRows, draft: Draft) -> Result<Built> {
        let source = rows.into_source(&self.temporary_directory())?;
        self.fill_from(&[source], "t".into(), draft, Vec::new())
    }
}
