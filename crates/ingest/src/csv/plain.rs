//! Tight loops for the fields that teach a column nothing new: short numbers among numbers, ISO dates
//! among dates, and text among text. Each stops before the first other field.

use std::ops::Range;

use bitsift_value::spelling::{DecimalMark, IsoReader, LogTimeReader, ShortNumber, is_null_marker};
use bitsift_value::{Column, DataType, float_key, power_of_ten};

use super::fields::{FieldSpan, Quoting};
use super::parse::ColumnParser;
use crate::text::Numbers;

/// The fields of one column that are still to be read.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    pub text: &'a [u8],
    /// Every `width`-th is the column's.
    pub spans: &'a [FieldSpan],
    pub width: usize,
    /// What the user calls NULL.
    pub nulls: &'a [String],
}

impl Fields<'_> {
    /// Shows `take` where each is, or `None` for an empty one, until it declines. Returns how many it took.
    #[inline(always)]
    fn take_while(
        self,
        mut take: impl FnMut(Option<Range<usize>>, Quoting) -> Option<()>,
    ) -> usize {
        let mut taken = 0;
        for span in self.spans.iter().step_by(self.width) {
            let is_named = |null: &String| *null.as_bytes() == self.text[span.range()];
            if span.quoting == Quoting::Escaped
                || self.nulls.iter().any(is_named)
                || take((!span.is_absent()).then(|| span.range()), span.quoting).is_none()
            {
                break;
            }
            taken += 1;
        }
        taken
    }

    /// The same for texts, up to one that may stand for NULL.
    #[inline(always)]
    fn take_texts(self, mut take: impl FnMut(Option<Range<usize>>)) -> usize {
        self.take_while(
            #[inline(always)]
            |field, quoting| {
                let content = field.clone().map_or(&[][..], |field| &self.text[field]);
                let value = if quoting == Quoting::Bare { content } else { content.trim_ascii() };
                if is_null_marker(value) {
                    return None;
                }
                take(field);
                Some(())
            },
        )
    }

    /// The same for values that have keys, which go to `column` if there is one.
    #[inline(always)]
    fn take_keys(
        self,
        column: &mut Option<Column>,
        mut key_of: impl FnMut(Range<usize>) -> Option<i64>,
    ) -> Taken {
        let mut nulls = 0;
        let fields = self.take_while(
            #[inline(always)]
            |field, _| {
                let Some(field) = field else {
                    column.iter_mut().for_each(Column::push_null);
                    nulls += 1;
                    return Some(());
                };
                let key = key_of(field)?;
                if let Some(column) = column {
                    column.push_key(key.into());
                }
                Some(())
            },
        );
        Taken { fields, values: (fields - nulls) as u64 }
    }
}

struct Taken {
    fields: usize,
    values: u64,
}

impl ColumnParser {
    /// Returns how many of the first `fields` it took.
    pub(super) fn take_plain(&mut self, fields: Fields) -> usize {
        let (data_type, keeps_keys) = (self.format.data_type, self.column.is_some());
        let reads_point = !keeps_keys || self.format.mark == DecimalMark::Point;
        match self.evidence.takes_plain_numbers() {
            _ if self.evidence.is_plain_text() && data_type == DataType::Text => {
                self.take_texts(fields)
            }
            Some(true) if reads_point => self.take_numbers::<true>(fields),
            Some(_) => self.take_numbers::<false>(fields),
            None if self.evidence.is_moment() && (!keeps_keys || data_type.is_moment()) => {
                self.take_moments(fields)
            }
            None => 0,
        }
    }

    fn take_numbers<const TAKES_POINT: bool>(&mut self, fields: Fields) -> usize {
        let data_type = self.format.data_type;
        match data_type.scale() {
            _ if self.column.is_none() => self.take_numbers_as::<TAKES_POINT>(fields, |_| Some(0)),
            Some(scale @ ..=18) => {
                let units: [i64; 16] = std::array::from_fn(|own| {
                    scale.checked_sub(own as u8).map_or(0, |more| power_of_ten(more.into()) as i64)
                });
                let range = data_type.key_range();
                let narrow = |key: &i128| (*key).clamp(i64::MIN.into(), i64::MAX.into()) as i64;
                let range = narrow(range.start())..=narrow(range.end());
                self.take_numbers_as::<TAKES_POINT>(fields, |number| {
                    let unit = Some(units[number.scale as usize % 16]).filter(|&unit| unit > 0)?;
                    let size = (number.digits as i64).checked_mul(unit)?;
                    Some(if number.negative { -size } else { size }).filter(|it| range.contains(it))
                })
            }
            _ if data_type == DataType::Double => {
                self.take_numbers_as::<TAKES_POINT>(fields, |number| {
                    // Both operands are exact, so the one division rounds correctly.
                    let size =
                        number.digits as i64 as f64 / power_of_ten(number.scale) as i64 as f64;
                    Some(float_key(if number.negative { -size } else { size }) as i64)
                })
            }
            _ => 0,
        }
    }

    #[inline(never)]
    fn take_numbers_as<const TAKES_POINT: bool>(
        &mut self,
        fields: Fields,
        key_of: impl Fn(ShortNumber) -> Option<i64>,
    ) -> usize {
        let (mut seen, knows_padding) = (Numbers::default(), self.evidence.padded.is_some());
        let taken = fields.take_keys(
            &mut self.column,
            #[inline(always)]
            |field| {
                let number = ShortNumber::parse::<TAKES_POINT>(fields.text, field.clone())?;
                if TAKES_POINT
                    && !knows_padding
                    && (number.scale > 1) & (fields.text[field.end - 1] == b'0')
                {
                    return None;
                }
                key_of(number).inspect(|_| seen.observe_short(number))
            },
        );
        self.evidence.add_plain_numbers(taken.values, seen);
        taken.fields
    }

    #[inline(never)]
    fn take_moments(&mut self, fields: Fields) -> usize {
        let (mut reader, format, evidence) =
            (IsoReader::default(), self.format, &mut self.evidence);
        let mut log_reader = LogTimeReader::default();
        let taken = fields.take_keys(
            &mut self.column,
            #[inline(always)]
            |field| {
                let text = &fields.text[field];
                let moment = reader.read(text).or_else(|| log_reader.read(text))?;
                let key = moment.key(format.data_type, format.order)?.try_into().ok()?;
                evidence.has_time |= moment.time.is_some();
                evidence.has_offset |= moment.offset.is_some();
                Some(key)
            },
        );
        evidence.values += taken.values;
        taken.fields
    }

    #[inline(never)]
    fn take_texts(&mut self, fields: Fields) -> usize {
        let (text, texts, tagged) = (fields.text, &mut self.texts, &mut self.tagged);
        let Some(column) = &mut self.column else { return fields.take_texts(|_| {}) };
        if texts.is_small() {
            return fields.take_texts(
                #[inline(always)]
                |field| match field {
                    Some(field) => column
                        .push_text_id(texts.intern_prepared(text, &texts.prepare(text, field))),
                    None => column.push_null(),
                },
            );
        }
        // All are hashed first, so that their slots load meanwhile.
        tagged.clear();
        let taken = fields.take_texts(
            #[inline(always)]
            |field| match field {
                Some(field) => tagged.push(Some(texts.prepare(text, field))),
                None => tagged.push(None),
            },
        );
        for field in tagged.iter() {
            match field {
                Some(field) => column.push_text_id(texts.intern_prepared(text, field)),
                None => column.push_null(),
            }
        }
        taken
    }
}
