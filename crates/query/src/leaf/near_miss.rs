//! Notices for texts that a condition names and the table has only in another letter case.

use std::sync::Arc;

use bitsift_store::{Decoder, Table};
use bitsift_value::{Cell, DataType, Datum, Result, excerpt};

use super::{Predicate, Scan};
use crate::expr::text::{lower, upper};
use crate::expr::{Comparison, EqualRange, Ranges};
use crate::runtime::Runtime;

/// Longer lists and texts come from programs, not from people's typing.
const MOST_TEXTS: usize = 16;
const LONGEST_TEXT: usize = 200;

pub(crate) fn near_misses(
    table: &Table,
    predicate: &Predicate,
    runtime: &Arc<Runtime>,
) -> Result<Vec<String>> {
    let (mut pending, mut named) = (vec![predicate], Vec::new());
    while let Some(predicate) = pending.pop() {
        match predicate {
            Predicate::All(parts) | Predicate::Any(parts) => pending.extend(parts),
            Predicate::In { column, values }
                if table.field(*column).data_type == DataType::Text =>
            {
                named.extend(values.single_texts().take(MOST_TEXTS + 1).map(|text| (*column, text)))
            }
            _ => {}
        }
    }
    let mut notices = Vec::new();
    for &(column, text) in if named.len() <= MOST_TEXTS { &named[..] } else { &[] } {
        if text.len() <= LONGEST_TEXT
            && let Some(found) = other_spelling(table, column, text)?
        {
            let values = Ranges::compared(
                Comparison::Equal,
                EqualRange::at(Datum::Text(found.clone().into()), DataType::Text),
            );
            let (name, text, found) =
                (excerpt(&table.field(column).name), excerpt(text), excerpt(&found));
            let notice = format!(
                "{name} has no '{text}', but it has '{found}'; ILIKE matches any letter case"
            );
            // A dictionary also has the texts of deleted rows.
            let is_live = table.segments.iter().all(|it| it.entry.deleted.is_none())
                || Scan::new(table, &Predicate::In { column, values }, runtime.clone())?
                    .has_rows()?;
            notices.extend(is_live.then_some(notice));
        }
    }
    Ok(notices)
}

/// `None` if the column has the text itself, or nothing like it.
fn other_spelling(table: &Table, column: usize, text: &str) -> Result<Option<String>> {
    let mut other = None;
    for segment in table.segments.iter() {
        let reader = segment.column(column)?;
        let (mut decoder, count) = (reader.decoder(), reader.code_count());
        if first_from(&mut decoder, count, text)? == Some(text.as_bytes()) {
            return Ok(None);
        }
        // The sorted dictionary is walked as a trie, so its size hardly matters.
        let mut prefixes = if other.is_none() { vec![String::new()] } else { Vec::new() };
        for character in text.chars() {
            let mut cases = vec![upper(character), character, lower(character)];
            cases.dedup();
            for prefix in std::mem::take(&mut prefixes).into_iter().take(MOST_TEXTS) {
                for longer in cases.iter().map(|case| format!("{prefix}{case}")) {
                    let next = first_from(&mut decoder, count, &longer)?;
                    if next.is_some_and(|next| next.starts_with(longer.as_bytes())) {
                        prefixes.push(longer);
                    }
                }
            }
        }
        for whole in prefixes {
            if first_from(&mut decoder, count, &whole)? == Some(whole.as_bytes()) {
                other.get_or_insert(whole);
            }
        }
    }
    Ok(other)
}

fn first_from<'a>(decoder: &'a mut Decoder, count: u128, text: &str) -> Result<Option<&'a [u8]>> {
    let rank = decoder.rank(Cell::Text(text.as_bytes()))?;
    (rank < count).then(|| decoder.text(rank as u64)).transpose()
}
