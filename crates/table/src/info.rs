use std::collections::BTreeSet;

use bitsift_query::quote_name;
use bitsift_store::{ColumnReader, FORMAT, Layout, Segment};
use bitsift_value::{Field, Result, nesting};
use serde::Serialize;

use crate::Index;

/// What an index holds.
#[derive(Clone, Debug, Serialize)]
pub struct Info {
    /// The version of its format.
    pub version: u32,
    /// The table's name.
    pub table: String,
    /// The number of rows.
    #[serde(rename = "count")]
    pub rows: u64,
    /// The number of deleted rows that `compact` would drop.
    pub deleted: u64,
    /// The size of its files.
    pub bytes: u64,
    /// The number of segments.
    pub segments: usize,
    /// Its columns, in order.
    pub columns: Vec<ColumnInfo>,
    /// The fields of their objects that are stored as columns, each named as SQL reaches it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<ColumnInfo>,
}

/// How one column is stored.
#[derive(Clone, Debug, Serialize)]
pub struct ColumnInfo {
    /// Its name and type.
    #[serde(flatten)]
    pub field: Field,
    /// The layouts that its segments have.
    pub layouts: BTreeSet<Layout>,
    /// Whether any segment has Bloom filters for it.
    pub bloom: bool,
    /// Whether any segment has a bitmap for each element of its lists.
    pub tags: bool,
    /// The number of rows that are NULL.
    pub nulls: u64,
    /// The size of its bitmaps, filters and dictionaries.
    pub bytes: u64,
}

impl Info {
    pub(crate) fn of(index: &Index) -> Result<Info> {
        let start = |field: &Field| ColumnInfo {
            field: field.clone(),
            layouts: BTreeSet::new(),
            bloom: false,
            tags: false,
            nulls: 0,
            bytes: 0,
        };
        let mut columns: Vec<ColumnInfo> = index.table.fields.iter().map(start).collect();
        for segment in index.table.segments.iter() {
            for (at, info) in columns.iter_mut().enumerate() {
                let column = segment.open_column(at)?;
                let header = &column.header;
                info.layouts.insert(header.layout);
                info.bloom |= header.blooms.is_some();
                info.tags |= header.tags.is_some();
                info.nulls += live_nulls(segment, &column)?;
                info.bytes = info.bytes.saturating_add(header.bytes());
            }
            segment.release();
        }
        columns.retain(|it| !nesting::is_retired(&it.field.name));
        let mut fields =
            Vec::from_iter(columns.extract_if(.., |it| nesting::is_field(&it.field.name)));
        for ColumnInfo { field, .. } in &mut fields {
            field.name =
                Vec::from_iter(field.name.split(nesting::SEPARATOR).map(quote_name)).join(".");
        }
        Ok(Info {
            version: index
                .table
                .segments
                .iter()
                .map(|it| it.entry.version)
                .min()
                .unwrap_or(FORMAT.version),
            table: index.names[0].clone(),
            rows: index.rows(),
            deleted: index
                .table
                .segments
                .iter()
                .map(|it| u64::from(it.rows() - it.entry.live_rows()))
                .sum(),
            bytes: index.stamp.as_ref().map_or(0, |it| it.bytes)
                + index.table.segments.iter().map(|it| it.file_bytes()).sum::<u64>(),
            segments: index.table.segments.len(),
            columns,
            fields,
        })
    }
}

fn live_nulls(segment: &Segment, column: &ColumnReader) -> Result<u64> {
    (0..segment.blocks()).try_fold(column.nulls(), |nulls, block| {
        let deleted = segment.deleted_in(block)?;
        let present = column.present(block)?.map_or(deleted.count(), |it| it.count_shared(deleted));
        Ok(nulls.saturating_sub(deleted.count().saturating_sub(present).into()))
    })
}
