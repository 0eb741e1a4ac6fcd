//! Makes a stored column text. Its codes would sort otherwise, so each segment gets the column
//! anew, in a file of its own. The other columns are not touched.

use bitsift_bitmap::sliced::Slicer;
use bitsift_ingest::{Context, by_column};
use bitsift_io::Term;
use bitsift_store::{Codes, Segment, Table, encode};
use bitsift_value::{Cell, Column, DataType, Error, Interner, Result, Value, excerpt};

use crate::index::Revision;

/// What encoding takes for each row, and for each text beside three times its bytes.
const ROW_BYTES: u64 = 20;
const TEXT_BYTES: u64 = 40;

/// Writes the columns that are text in `revision`, and had another type in the table `before` it.
pub(super) fn write_as_text(
    revision: &mut Revision,
    before: &Table,
    context: &Context,
) -> Result<()> {
    let manifest = &mut revision.manifest;
    let layouts = by_column(&manifest.fields, Term::Layouts, &manifest.settings.layouts)?;
    for (column, (old, new)) in before.fields.iter().zip(&manifest.fields).enumerate() {
        if old.data_type.has_bytes() || new.data_type != DataType::Text {
            continue;
        }
        let segments = before.segments.iter().zip(&mut manifest.segments);
        for (segment, entry) in segments.filter(|(_, entry)| column < entry.columns as usize) {
            let pieces = printed(segment, column, old.data_type, context)?.map_err(|needed| {
                let (name, mebibytes) = (excerpt(&old.name), needed.div_ceil(1 << 20));
                Error::Option(format!(
                    "column {name} must become text, which needs more memory; raise {} to {mebibytes}M",
                    Term::Memory
                ))
            })?;
            segment.release();
            revision.files.set_text(entry, column, encode(pieces, layouts[column]))?;
        }
    }
    Ok(())
}

/// A `column` as it prints, with its deleted rows; or else the memory that encoding it would need.
fn printed(
    segment: &Segment,
    column: usize,
    data_type: DataType,
    context: &Context,
) -> Result<std::result::Result<Vec<Column>, u64>> {
    let (reader, mut slicer, mut codes) =
        (segment.column(column)?, Slicer::new(), Codes::default());
    let (mut pieces, mut needed, mut text) =
        (Vec::new(), ROW_BYTES * u64::from(segment.rows()), String::new());
    for block in 0..segment.blocks() {
        let rows = Vec::from_iter(0..segment.block_rows(block));
        let places = Vec::from_iter(rows.iter().map(|&row| row as u16));
        reader.gather(block, &places, &mut slicer, &mut codes)?;
        let (mut piece, mut texts) = (Column::new(DataType::Text, rows.len()), Interner::default());
        for cell in reader.decode(data_type, &codes, &rows)?.cells() {
            text.clear();
            Value::of_cell(cell, data_type).write(&mut text);
            match cell {
                Cell::Null => piece.push_null(),
                _ => piece.push_text_id(texts.intern(text.as_bytes())),
            }
        }
        let strings = texts.strings();
        needed += 3 * strings.total_length() as u64 + TEXT_BYTES * strings.len() as u64;
        pieces.extend((needed <= context.memory()).then(|| piece.with_texts(texts)));
        context.report(0)?;
    }
    Ok(if needed <= context.memory() { Ok(pieces) } else { Err(needed) })
}
