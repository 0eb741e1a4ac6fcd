//! The calls into the `parquet` crate.

use std::fmt::Display;
use std::io::{BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType as Arrow, FieldRef, Fields, Schema, TimeUnit};
use bitsift_io::Input;
use bitsift_value::{Column, Error, excerpt};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, ParquetMetaData, ParquetMetaDataOptions,
    ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::{ColumnDescPtr, SchemaDescriptor, Type, TypePtr};

use crate::arrow::nested::{self, Leaf};

type Result<T, E = Error> = std::result::Result<T, E>;

const MOST_BATCH_ROWS: u64 = 1 << 18;
/// Each reader takes time and memory for all columns of the file, so in a wide one they share.
const MOST_READERS: usize = 128;
const DEEPEST: usize = 128;

pub(super) fn malformed(input: &Input, cause: impl Display) -> Error {
    Error::input(input.name(), format!("this is not a sound Parquet file ({cause})"))
}

pub(super) struct ParquetFile<'a> {
    input: &'a Input,
    metadata: ArrowReaderMetadata,
    /// What each column of single values is, in the order of the schema.
    leaves: Vec<Leaf>,
}

impl<'a> ParquetFile<'a> {
    pub fn open(input: &'a Input) -> Result<Self> {
        // Statistics are of no use here, and some writers get them wrong.
        let options = ParquetMetaDataOptions::new()
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let open = || {
            let reader = ParquetMetaDataReader::new().with_metadata_options(Some(options));
            let stored = reader.parse_and_finish(&Source(input.clone()))?;
            let leaves = stored.file_metadata().schema_descr().columns().iter().map(leaf).collect();
            let metadata =
                ArrowReaderMetadata::try_new(Arc::new(plain(stored)?), ArrowReaderOptions::new())?;
            Ok::<_, ParquetError>(ParquetFile { input, metadata, leaves })
        };
        let file = open().map_err(|cause| malformed(input, cause))?;
        if let Some(name) = variant(file.metadata.parquet_schema().root_schema()) {
            let problem = format!(
                "its column {} is a VARIANT, which is not supported; export it as JSON",
                excerpt(name)
            );
            return Err(Error::input(input.name(), problem));
        }
        if file.metadata.schema().fields().is_empty() {
            return Err(Error::input(input.name(), "the file has no columns"));
        }
        Ok(file)
    }

    pub fn columns(&self) -> &Fields {
        self.metadata.schema().fields()
    }

    pub fn rows(&self) -> u64 {
        let groups = self.metadata.metadata().row_groups().iter();
        groups.fold(0, |rows, group| rows.saturating_add(group.num_rows() as u64))
    }

    /// The rows and the stored bytes of each.
    pub fn row_groups(&self) -> Vec<(u64, u64)> {
        let groups = self.metadata.metadata().row_groups().iter();
        let sum = |it: &[ColumnChunkMetaData]| {
            it.iter().map(|it| it.compressed_size() as u64).fold(0, u64::saturating_add)
        };
        groups.map(|it| (it.num_rows() as u64, sum(it.columns()))).collect()
    }

    /// As if it had no other row `groups`.
    pub fn only(self, groups: Range<u64>) -> Result<Self> {
        let all = self.metadata.metadata();
        let kept = all.row_groups().iter().take(groups.end as usize).skip(groups.start as usize);
        let kept = ParquetMetaData::new(all.file_metadata().clone(), kept.cloned().collect());
        let metadata = ArrowReaderMetadata::try_new(Arc::new(kept), ArrowReaderOptions::new());
        Ok(ParquetFile { metadata: metadata.map_err(|it| malformed(self.input, it))?, ..self })
    }

    /// Its columns of single values.
    pub fn width(&self) -> usize {
        self.leaves.len()
    }

    /// How many of its rows take about so many `bytes`.
    pub fn rows_in(&self, bytes: usize) -> usize {
        let groups = self.metadata.metadata().row_groups().iter();
        let stored =
            groups.map(|it| it.total_byte_size() as u64 / it.num_rows().max(1) as u64).max();
        let row_bytes = stored.unwrap_or(0).saturating_add(8 * self.width() as u64);
        (bytes as u64 / row_bytes.max(1)).clamp(1, MOST_BATCH_ROWS) as usize
    }

    /// Readers of all columns in order, each for so many `rows` at a time.
    pub fn column_readers(&self, rows: usize) -> Result<Vec<ColumnReader<'a>>> {
        let fine = self.decoded_with(TimeUnit::Nanosecond)?;
        let has_int96 = self.leaves.contains(&Leaf::Int96);
        let coarse = has_int96.then(|| self.decoded_with(TimeUnit::Millisecond)).transpose()?;
        let schema = self.metadata.parquet_schema();
        let mut leaves = vec![Vec::new(); schema.root_schema().get_fields().len()];
        self.leaves
            .iter()
            .enumerate()
            .for_each(|(at, &leaf)| leaves[schema.get_column_root_idx(at)].push(leaf));
        let width = leaves.len().div_ceil(MOST_READERS);
        let (mut readers, mut end) = (Vec::new(), 0);
        for (start, group) in (0..).step_by(width).zip(leaves.chunks(width)) {
            let leaves: Vec<_> = group.iter().filter(|it| !it.is_empty()).cloned().collect();
            let first = end;
            end += leaves.len();
            let has_int96 = leaves.iter().any(|it| it.contains(&Leaf::Int96));
            let decodings = [Some(fine.clone()), coarse.clone().filter(|_| has_int96)];
            readers.extend((first < end).then(|| ColumnReader {
                input: self.input,
                first,
                roots: start..start + group.len(),
                leaves,
                rows,
                decodings: decodings.into_iter().flatten().collect(),
                open: Vec::new(),
            }));
        }
        Ok(readers)
    }

    /// Asks for text as views, which repeat no bytes, and for INT96 timestamps in `unit`.
    fn decoded_with(&self, unit: TimeUnit) -> Result<ArrowReaderMetadata> {
        let mut leaves = self.leaves.iter();
        let fields =
            self.metadata.schema().fields().iter().map(|it| decoded(it, &mut leaves, unit));
        let options = ArrowReaderOptions::new()
            .with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
        ArrowReaderMetadata::try_new(self.metadata.metadata().clone(), options)
            .map_err(|cause| malformed(self.input, cause))
    }
}

/// Why the pages of a file cannot be read. A plain footer may describe encrypted columns, whose first
/// page then starts with a short length, where others have a mark of Thrift's in their third byte.
fn unreadable(input: &Input, metadata: &ParquetMetaData, cause: impl Display) -> Error {
    let is_encrypted = |column: &ColumnChunkMetaData| {
        let start = column
            .dictionary_page_offset()
            .filter(|&it| it > 0)
            .unwrap_or(column.data_page_offset());
        let head = Source(input.clone()).get_bytes(start as u64, 4);
        // No module is shorter than its nonce and its tag.
        head.is_ok_and(
            |it| matches!(it[..], [low, high, 0, 0] if u16::from_le_bytes([low, high]) > 28),
        )
    };
    match metadata.row_groups().first().is_some_and(|it| it.columns().iter().any(is_encrypted)) {
        true => Error::input(
            input.name(),
            "this is an encrypted Parquet file, which bitsift does not read; save it decrypted",
        ),
        false => malformed(input, cause),
    }
}

/// The name of a VARIANT in `node`, whose bytes would mean nothing as a struct.
fn variant(node: &Type) -> Option<&str> {
    match node {
        _ if matches!(node.get_basic_info().logical_type_ref(), Some(LogicalType::Variant(_))) => {
            Some(node.name())
        }
        Type::GroupType { fields, .. } => fields.iter().find_map(|it| variant(it)),
        Type::PrimitiveType { .. } => None,
    }
}

fn leaf(column: &ColumnDescPtr) -> Leaf {
    match column.logical_type_ref() {
        Some(LogicalType::Uuid) => Leaf::Uuid,
        _ if column.physical_type() == Physical::INT96 => Leaf::Int96,
        _ if column.converted_type() == ConvertedType::INTERVAL => Leaf::Interval,
        _ => Leaf::Plain,
    }
}

/// The metadata without Arrow's own schema, since Parquet's types say all that is needed, and with
/// the types that the library would read wrongly or not at all set right.
fn plain(stored: ParquetMetaData) -> parquet::errors::Result<ParquetMetaData> {
    fn retyped(node: &TypePtr, depth: usize) -> parquet::errors::Result<TypePtr> {
        let info = node.get_basic_info();
        let bare = |physical| {
            Type::primitive_type_builder(info.name(), physical).with_repetition(info.repetition())
        };
        Ok(Arc::new(match (&**node, info.converted_type()) {
            _ if depth > DEEPEST => {
                return Err(ParquetError::General(format!("it nests over {DEEPEST} levels deep")));
            }
            (Type::GroupType { fields, .. }, _) => {
                let fields = fields
                    .iter()
                    .map(|field| retyped(field, depth + 1))
                    .collect::<Result<_, _>>()?;
                Type::GroupType { basic_info: info.clone(), fields }
            }
            (_, ConvertedType::INTERVAL) => {
                bare(Physical::FIXED_LEN_BYTE_ARRAY).with_length(12).build()?
            }
            (_, ConvertedType::ENUM) => {
                bare(Physical::BYTE_ARRAY).with_converted_type(ConvertedType::UTF8).build()?
            }
            _ => return Ok(node.clone()),
        }))
    }
    // Some writers leave the file's own count at 0, and the library would then read no row.
    let rows =
        stored.row_groups().iter().fold(0, |rows: i64, it| rows.saturating_add(it.num_rows()));
    let file = stored.file_metadata();
    let schema =
        Arc::new(SchemaDescriptor::new(retyped(&file.schema_descr().root_schema_ptr(), 0)?));
    let file = FileMetaData::new(
        file.version(),
        rows,
        file.created_by().map(String::from),
        None,
        schema,
        None,
    );
    Ok(ParquetMetaData::new(file, stored.into_builder().take_row_groups()))
}

fn decoded(field: &FieldRef, leaves: &mut std::slice::Iter<Leaf>, unit: TimeUnit) -> FieldRef {
    let data_type = match field.data_type() {
        Arrow::List(element) => Arrow::List(decoded(element, leaves, unit)),
        Arrow::Map(entry, sorted) => Arrow::Map(decoded(entry, leaves, unit), *sorted),
        Arrow::Struct(fields) => {
            Arrow::Struct(fields.iter().map(|it| decoded(it, leaves, unit)).collect())
        }
        flat => match (leaves.next(), flat) {
            (Some(Leaf::Int96), _) => Arrow::Timestamp(unit, None),
            (_, Arrow::Utf8) => Arrow::Utf8View,
            (_, Arrow::Binary) => Arrow::BinaryView,
            _ => flat.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// Reads one column, or some neighbours.
pub(super) struct ColumnReader<'a> {
    input: &'a Input,
    /// The place of its first column in the file.
    pub first: usize,
    roots: Range<usize>,
    /// Of each column.
    leaves: Vec<Vec<Leaf>>,
    rows: usize,
    /// INT96 reaches beyond 64 bits of nanoseconds, so it is read a second time, coarsely.
    decodings: Vec<ArrowReaderMetadata>,
    /// For each of those, unless it is closed.
    open: Vec<ParquetRecordBatchReader>,
}

impl ColumnReader<'_> {
    /// Each column's next rows, after the `rows_read`, and those of its fields; no column if there are no more.
    pub fn next(&mut self, rows_read: u64) -> Result<Vec<(Column, Vec<Column>)>> {
        let open = |metadata: &ArrowReaderMetadata| {
            let roots = ProjectionMask::roots(metadata.parquet_schema(), self.roots.clone());
            let source = Source(self.input.clone());
            let reader =
                ParquetRecordBatchReaderBuilder::new_with_metadata(source, metadata.clone())
                    .with_projection(roots)
                    .with_batch_size(self.rows);
            let reader =
                if rows_read > 0 { reader.with_offset(rows_read as usize) } else { reader };
            reader.build().map_err(|cause| malformed(self.input, cause))
        };
        if self.open.is_empty() {
            self.open = self.decodings.iter().map(open).collect::<Result<_>>()?;
        }
        let batches: Result<Vec<RecordBatch>, _> =
            self.open.iter_mut().filter_map(Iterator::next).collect();
        let batches =
            batches.map_err(|it| unreadable(self.input, self.decodings[0].metadata(), it))?;
        let Some((fine, coarse)) = batches.first().zip(batches.last()) else {
            return Ok(Vec::new());
        };
        let columns = fine.columns().iter().zip(coarse.columns()).zip(&self.leaves);
        Ok(columns
            .map(|((fine, coarse), leaves)| nested::with_fields(fine, coarse, leaves))
            .collect())
    }

    /// Frees its decoders. The next call decodes its pages again.
    pub fn close(&mut self) {
        self.open.clear();
    }
}

struct Source(Input);

impl Length for Source {
    fn len(&self) -> u64 {
        self.0.size()
    }
}

impl ChunkReader for Source {
    type T = BufReader<Box<dyn Read>>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        let reader = self.0.stored(start).map_err(|cause| ParquetError::External(cause.into()))?;
        Ok(BufReader::new(Box::new(reader)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<bytes::Bytes> {
        if start.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::EOF("a part of it lies outside the file".into()));
        }
        let mut bytes = vec![0; length];
        self.get_read(start)?.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
