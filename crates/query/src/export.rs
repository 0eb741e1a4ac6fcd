//! The Arrow schema of a result, and the result as Parquet.

use std::io::Write;
use std::sync::Arc;

use arrow_schema::{Field as ArrowField, Schema, SchemaRef};
use bitsift_value::{Batch, Column, DataType, Error, Result, unique_names};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use crate::Answer;

/// A row group is written once it takes this much memory, or an eighth of the budget.
const ROW_GROUP_BYTES: u64 = 32 << 20;

impl Answer {
    /// The Arrow schema of its batches. Each column of times is in microseconds, unless the columns
    /// that it comes from have finer ones.
    pub fn arrow_schema(&self) -> Result<SchemaRef> {
        self.arrow_schema_for(&[])
    }

    /// The same, but a column has the other unit if only that holds its times in `batches`.
    pub fn arrow_schema_for(&self, batches: &[Batch]) -> Result<SchemaRef> {
        let names: Vec<&str> = self.fields().iter().map(|field| field.name.as_str()).collect();
        let field = |(at, name): (usize, String)| {
            let data_type = self.fields()[at].data_type;
            let fit = |in_nanos| batches.iter().all(|it| it.columns[at].to_arrow(in_nanos).is_ok());
            let own = data_type.element().unwrap_or(data_type);
            let in_nanos = (own.is_timestamp() || own == DataType::Interval) && {
                let usual = self.has_nanos(at)?;
                if fit(usual) || !fit(!usual) { usual } else { !usual }
            };
            let arrow = Column::new(data_type, 0).to_arrow(in_nanos)?.data_type().clone();
            Ok(ArrowField::new(name, arrow, true))
        };
        let fields = unique_names(&names).into_iter().enumerate().map(field);
        Ok(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
    }

    /// Writes the rows as a Parquet file. The inner error is that of `output`.
    pub fn write_parquet(self, output: &mut dyn Write) -> Result<std::io::Result<()>> {
        Ok(self.write_parquet_rows(output)?.map(drop))
    }

    /// The same, with the number of rows.
    pub fn write_parquet_rows(mut self, output: &mut dyn Write) -> Result<std::io::Result<u64>> {
        let (first, mut rows) = (self.next().transpose()?, 0);
        let schema = self.arrow_schema_for(first.as_slice())?;
        let refused =
            |cause| Error::query(format!("the result cannot be written as Parquet: {cause}"));
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let mut writer =
            ArrowWriter::try_new(Vec::new(), schema.clone(), Some(properties)).map_err(refused)?;
        let row_group_bytes = ROW_GROUP_BYTES.min(self.budget.limit() / 8) as usize;
        for batch in first.map(Ok).into_iter().chain(self) {
            let batch = batch?;
            rows += batch.rows as u64;
            writer.write(&batch.to_arrow(&schema)?).map_err(refused)?;
            if writer.memory_size() > row_group_bytes {
                writer.flush().map_err(refused)?;
            }
            if let Err(error) = output.write_all(&std::mem::take(writer.inner_mut())) {
                return Ok(Err(error));
            }
        }
        Ok(output.write_all(&writer.into_inner().map_err(refused)?).map(|()| rows))
    }
}
