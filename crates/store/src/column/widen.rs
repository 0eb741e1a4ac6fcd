//! Reads a stored column as a wider type. Codes keep their order, so only their meaning changes.

use bitsift_value::spelling::is_missing;
use bitsift_value::{DataType, NANOS_PER_DAY, Result, power_of_ten};

use super::coding::MOST_DECIMALS;
use super::{Coding, ColumnReader};

/// A number of fewer digits than this is what its nearest double prints as.
const DOUBLE_LIMIT: u128 = 10u128.pow(15);

impl ColumnReader {
    /// Whether this column of text has only NULLs, and such as `NA` that pass `is_null`.
    pub fn has_only_markers(&self, is_null: fn(&[u8]) -> bool) -> Result<bool> {
        let codes = (self.nulls() < u64::from(self.rows)).then_some(0..=self.header.max_code);
        let mut decoder = self.decoder();
        for code in codes.into_iter().flatten() {
            if !is_null(decoder.text(code)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// `None` if a value would change.
    pub fn widened(mut self, stored: DataType, wider: DataType) -> Result<Option<ColumnReader>> {
        if stored == wider {
            return Ok(Some(self));
        } else if self.nulls() == u64::from(self.rows)
            || stored == DataType::Text
                && !wider.has_bytes()
                && self.has_only_markers(is_missing)?
        {
            return Ok(Some(ColumnReader::of_nulls(self.region, self.rows, wider)));
        } else if stored.has_bytes() || wider.has_bytes() {
            return Ok(None);
        }
        let ends = [self.key(0)?, self.key(self.header.max_code)?];
        let factor = match (stored, wider, stored.scale().zip(wider.scale())) {
            (.., Some((from, to))) if from <= to => power_of_ten((to - from).into()),
            (DataType::Date, ..) if wider.is_timestamp() => NANOS_PER_DAY.into(),
            (DataType::Timestamp, DataType::TimestampTz, _)
            | (DataType::Real, DataType::Double, _) => 1,
            (_, DataType::Double, _) => {
                let decimals = stored.scale().filter(|&it| {
                    it <= MOST_DECIMALS && ends.iter().all(|end| end.unsigned_abs() < DOUBLE_LIMIT)
                });
                let (Coding::Offset { base, step }, Some(decimals)) =
                    (self.header.coding, decimals)
                else {
                    return Ok(None);
                };
                self.header.coding =
                    Coding::Scaled { base: base as i64, step: step as u64, decimals };
                return Ok(Some(self));
            }
            _ => return Ok(None),
        };
        let fits = |end: &i128| {
            end.checked_mul(factor)
                .is_some_and(|key| wider.scale().is_none() || wider.key_range().contains(&key))
        };
        match &mut self.header.coding {
            _ if !ends.iter().all(fits) => return Ok(None),
            Coding::Offset { base, step } => {
                (*base, *step) = (*base * factor, step.saturating_mul(factor as u128))
            }
            _ => self.factor = factor,
        }
        Ok(Some(self))
    }
}
