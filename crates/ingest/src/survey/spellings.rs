//! Finds the [`Spellings`] of a table, and of the files that join it.

use std::collections::{BTreeMap, HashSet};

use bitsift_value::{DataType, Result, fold_case};

use super::Survey;
use crate::ExistingTable;
use crate::spellings::Spellings;
use crate::text::Evidence;

impl Spellings {
    pub fn of(table: &dyn ExistingTable) -> Spellings {
        let (conventions, fields) = (table.conventions(), table.fields());
        conventions.spellings.clone().unwrap_or_else(|| {
            // An index with no record may show that it has seen no delimited text. JSON has one way to
            // write a whole number or a truth.
            let is_strict = conventions.delimiter.is_none() && fields.len() > 1;
            let has_one_way = |it: DataType| it == DataType::Boolean || it.scale() == Some(0);
            let known = fields.iter().filter(|it| is_strict && has_one_way(it.data_type));
            let as_written = known.map(|it| (fold_case(&it.name), it.data_type)).collect();
            Spellings { as_written, ..Spellings::default() }
        })
    }

    /// Takes in the files of `survey`, which are added to `table` if there is one.
    pub fn with_files(self, survey: &Survey, table: Option<&dyn ExistingTable>) -> Result<Self> {
        let mut as_written = BTreeMap::new();
        for (column, field) in survey.fields().iter().enumerate() {
            if field.data_type.has_bytes() {
                continue;
            }
            let is_new = match table.map(|it| (it, it.fields().get(column))) {
                Some((table, Some(old))) => {
                    old.data_type.has_bytes() && table.is_untyped(column)?
                }
                _ => true,
            };
            if is_new || self.is_as_written(field) {
                as_written.insert(fold_case(&field.name), field.data_type);
            }
        }
        let is_respelled = |(name, evidence): &(String, &Evidence)| {
            as_written.get(name).is_some_and(|&own| !prints_as_written(evidence, own))
        };
        let columns = survey.evidence().map(|(name, it)| (fold_case(name), it));
        let respelled: HashSet<String> = columns.filter(is_respelled).map(|it| it.0).collect();
        as_written.retain(|name, _| !respelled.contains(name));
        Ok(Spellings { as_written, ..self })
    }
}

/// Floats and times have too many spellings to be worth following.
fn prints_as_written(evidence: &Evidence, data_type: DataType) -> bool {
    let is_plain = match data_type.scale() {
        Some(scale) => evidence.point.scales == 1 << scale && !evidence.point.negative_zero,
        None => matches!(data_type, DataType::Boolean | DataType::Date) && !evidence.has_time,
    };
    evidence.markers + evidence.placeholders == 0
        && (evidence.values == 0 || is_plain && !evidence.is_respelled)
}
