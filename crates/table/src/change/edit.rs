//! `INSERT`, `DELETE` and `UPDATE`. An update deletes rows, and adds their new forms at the end.

use bitsift_ingest::Sink;
use bitsift_query::{Answer, Change, Edit, Settings, quote_name};
use bitsift_value::{DataType, Error, Field, Result, fold_case};

use super::compact::tidy;
use super::fields::FieldFiller;
use super::removed::Removed;
use crate::build::Writer;
use crate::index::Revision;
use crate::{Builder, Index};

/// Applies `change`, which is bound to the `locked` version that `revision` starts from. Returns
/// the version after it.
pub(crate) fn edit(
    builder: &Builder,
    mut revision: Revision,
    locked: &Index,
    change: Change,
    settings: &Settings,
) -> Result<(Index, Answer)> {
    let (mut removed, mut notices, mut count) = (Removed::of(&locked.table), Vec::new(), 0);
    let (mut fields, is_update) =
        (locked.table.fields.to_vec(), matches!(change, Change::Update(_)));
    let adds_rows = !matches!(change, Change::Delete(_));
    match change {
        Change::Delete(rowids) => {
            let rowids = rowids.run(settings)?;
            notices.extend_from_slice(rowids.notices());
            for batch in rowids {
                let batch = batch?;
                removed.add(&batch.columns[0]);
                count += batch.rows as u64;
            }
        }
        Change::Insert(edit) | Change::Update(edit) => {
            settings.clock.apply(|| widen(&mut fields, locked, &edit, settings, &mut notices))?;
            let given = fields.iter().enumerate().filter(|it| !edit.is_null(it.0));
            let texts = given.filter(|it| it.1.data_type == DataType::Text);
            let stated = &mut revision.manifest.settings.conventions.stated_texts;
            stated.extend(texts.map(|it| fold_case(&it.1.name)));
            let chosen = &locked.manifest.settings.read.types;
            let mut filler = FieldFiller::new(&fields, chosen, |column| edit.is_null(column));
            let (rows, context) = (edit.run(&fields, settings)?, builder.context());
            notices.extend_from_slice(rows.notices());
            let stored = &revision.manifest.settings;
            let mut writer =
                Writer::new(&mut revision.files, &context, stored, builder.segment_rows);
            writer.start(&fields)?;
            for batch in rows {
                let mut batch = batch?;
                if let Some(rowids) = batch.columns.pop_if(|_| is_update) {
                    removed.add(&rowids);
                }
                count += batch.rows as u64;
                filler.fill(&mut batch);
                writer.push_fetched(batch)?;
            }
            writer.finish()?;
            revision.manifest.settings.conventions.has_respelled_fields |= filler.has_respelled;
            fields = filler.finish(&mut notices);
        }
    }
    let answer = Answer::of_count(count).with(notices, Vec::new());
    if count == 0 {
        return Ok((Index::open(locked.path.as_deref().expect("it is locked"))?, answer));
    }
    revision.manifest.segments = removed.apply(&mut revision.files)?;
    if adds_rows {
        revision.manifest.set_fields(fields);
        revision.manifest.segments.extend(revision.files.take());
        tidy(builder, &mut revision)?;
    }
    Ok((Index::new(revision.commit()?), answer))
}

/// A decimal column whose scale the user never chose widens, as in an append, and does not round.
fn widen(
    fields: &mut [Field],
    index: &Index,
    edit: &Edit,
    settings: &Settings,
    notices: &mut Vec<String>,
) -> Result<()> {
    let chosen = &index.manifest.settings.read.types;
    for (column, field) in fields.iter_mut().enumerate() {
        let own = field.data_type;
        let Some(scale) = own.scale().filter(|_| edit.has_other_type(column, own)) else {
            continue;
        };
        if chosen.iter().any(|it| fold_case(&it.0) == fold_case(&field.name)) {
            continue;
        }
        let Some(wider) = edit.wider_type(column, own, settings)? else { continue };
        let name = quote_name(&field.name);
        if !index.table.can_widen(column, wider)? {
            return Err(Error::query(format!(
                "{name} is {own}, and cannot become {wider}; write round(value, {scale})"
            )));
        }
        notices.push(format!(
            "column {name} was {own}, and is now {wider}; round(value, {scale}) would have kept its type"
        ));
        field.data_type = wider;
    }
    Ok(())
}
