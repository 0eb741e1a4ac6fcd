//! Comparisons with constants, as sets of values.

use std::cmp::Ordering;
use std::ops::Range;

use bitsift_value::spelling::{CastMoment, parse_number, parse_whole_number};
use bitsift_value::{
    Cell, Column, DataType, Datum, Error, Interval, NANOS_PER_DAY, Result, Strings, Value,
};

use super::cast::{convert_cell, moment_key, parse};
use super::{Expr, describe_value, time};
use crate::ordinals::Ordinals;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Comparison {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

impl Comparison {
    pub(super) fn symbol(self) -> &'static str {
        [" < ", " <= ", " = ", " <> ", " >= ", " > "][self as usize]
    }

    /// Whether it holds for sides that are in a given order.
    pub(super) fn test(self) -> impl Fn(Ordering) -> bool + Copy {
        let orders = [0b001, 0b011, 0b010, 0b101, 0b110, 0b100][self as usize];
        move |order| orders >> (order as i8 + 1) & 1 != 0
    }

    /// The one that holds just where this does not.
    pub fn opposite(self) -> Comparison {
        use Comparison::*;
        [AtLeast, Greater, Unequal, Equal, Less, AtMost][self as usize]
    }

    /// The same comparison with its sides swapped.
    pub fn mirrored(self) -> Comparison {
        match self {
            Comparison::Less => Comparison::Greater,
            Comparison::AtMost => Comparison::AtLeast,
            Comparison::AtLeast => Comparison::AtMost,
            Comparison::Greater => Comparison::Less,
            symmetric => symmetric,
        }
    }
}

/// Where a literal falls among a type's values: those from `start` and below `end` equal it.
pub(crate) struct EqualRange {
    start: Datum,
    end: Datum,
}

impl EqualRange {
    /// At a value that is not NULL.
    pub fn at(value: Datum, data_type: DataType) -> EqualRange {
        match value {
            // -0.0 and 0.0.
            Datum::Key(-1 | 0) if data_type.is_float() => {
                EqualRange { start: Datum::Key(-1), end: Datum::Key(1) }
            }
            Datum::Key(key) if data_type == DataType::Interval => {
                let Range { start, end } = Interval::equal_keys(key);
                EqualRange { start: Datum::Key(start), end: Datum::Key(end) }
            }
            Datum::Key(key) => EqualRange { start: value, end: Datum::Key(key.saturating_add(1)) },
            Datum::Text(ref text) => {
                EqualRange { end: Datum::Text([text, &[0][..]].concat()), start: value }
            }
            Datum::Null => EqualRange { start: Datum::Null, end: Datum::Null },
        }
    }

    /// Where a constant that is not NULL falls among the values of `data_type`.
    pub fn of(constant: &Expr, data_type: DataType) -> Result<EqualRange> {
        let constant = time::on_same_clock(constant, data_type)?;
        let (cell, own) = (constant.as_constant().unwrap_or(Cell::Null), constant.data_type);
        EqualRange::locate(cell, own, data_type).ok_or_else(|| {
            let remedy = match data_type {
                DataType::Text => &format!(
                    "; texts compare letter by letter, so '9' is above '10'. Compare \
                     TRY_CAST(column AS {}), or index the column with {}",
                    if own.is_number() { DataType::Double } else { own },
                    bitsift_io::Term::Types
                ),
                _ if data_type.is_moment() => {
                    "; write it in quotes, as '2025-03-04' or '2025-03-04 15:06:00'"
                }
                _ => "",
            };
            let value = describe_value(cell, own);
            Error::query(format!("a {data_type} cannot be compared with {value}{remedy}"))
        })
    }

    fn locate(cell: Cell, own: DataType, data_type: DataType) -> Option<EqualRange> {
        let exactly = |key| Some(EqualRange::at(Datum::Key(key), data_type));
        let scale = data_type.scale().or((data_type == DataType::Boolean).then_some(0));
        match (own, scale) {
            _ if own.shares_keys_with(data_type) => Some(EqualRange::at(cell.into(), data_type)),
            (DataType::Text, Some(scale)) if data_type != DataType::Boolean => {
                // DuckDB would round '1.5' to fit an integer column, which nobody means.
                let (units, exact) = parse_whole_number(cell.text())?.floor_units(scale);
                exactly(exact.then_some(units)?)
            }
            // DuckDB would take '05/01/24' for a day of the year 5.
            (DataType::Text, _) if data_type.is_moment() => exactly(moment_key(
                CastMoment::parse(cell.text()).filter(|moment| !moment.has_short_year)?,
                data_type,
                crate::clock::Zone::current(),
            )?),
            (DataType::Text, _) => exactly(parse(cell.text(), data_type)?),
            (DataType::Boolean, Some(0)) => exactly(cell.key()),
            (_, Some(scale)) if own.is_number() => {
                let (units, exact) =
                    parse_number(&Value::of_cell(cell, own).to_string())?.floor_units(scale);
                Some(EqualRange::at_or_after(units, exact))
            }
            _ if own.is_float() && data_type.is_float() => exactly(cell.key()),
            _ if own.is_number() && data_type.is_float() => {
                exactly(parse(&Value::of_cell(cell, own).to_string(), data_type)?)
            }
            _ if own.is_timestamp() && data_type == DataType::Date => {
                let day = i128::from(NANOS_PER_DAY);
                Some(EqualRange::at_or_after(cell.key().div_euclid(day), cell.key() % day == 0))
            }
            _ if own.is_moment() && data_type.is_moment() => {
                exactly(convert_cell(cell, own, data_type, false, &mut Strings::default())?.key())
            }
            _ => None,
        }
    }

    /// The value that is here, if the type has one.
    pub fn into_value(self) -> Option<Datum> {
        match (self.start, self.end) {
            (Datum::Key(start), Datum::Key(end)) => (start < end).then_some(Datum::Key(end - 1)),
            (text, _) => Some(text),
        }
    }

    /// At `key` if `exact`, and otherwise between it and the next.
    fn at_or_after(key: i128, exact: bool) -> EqualRange {
        EqualRange { start: Datum::Key(key + i128::from(!exact)), end: Datum::Key(key + 1) }
    }
}

/// A set of values of one type, never with NULL in it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Ranges {
    /// Ascending. The set starts at the first, stops just before the second, and so on in turns.
    /// A first edge of NULL, which sorts below every value, leaves it open at the bottom.
    edges: Vec<Datum>,
}

impl Ranges {
    pub(super) fn of_edges(edges: Vec<Datum>) -> Ranges {
        Ranges { edges }
    }

    pub fn compared(comparison: Comparison, EqualRange { start, end }: EqualRange) -> Ranges {
        let edges = match comparison {
            Comparison::AtLeast | Comparison::Less => vec![start],
            Comparison::Greater | Comparison::AtMost => vec![end],
            _ if start == end => Vec::new(),
            _ => vec![start, end],
        };
        let is_below =
            matches!(comparison, Comparison::Less | Comparison::AtMost | Comparison::Unequal);
        Ranges { edges }.inverted_if(is_below)
    }

    /// The texts that start with `prefix`.
    pub fn prefixed(prefix: &str) -> Ranges {
        // UTF-8 never has this byte.
        let beyond = [prefix.as_bytes(), &[0xff]].concat();
        Ranges { edges: vec![Datum::Text(prefix.into()), Datum::Text(beyond)] }
    }

    pub fn inverted_if(mut self, invert: bool) -> Ranges {
        match self.edges.first() {
            _ if !invert => {}
            Some(Datum::Null) => drop(self.edges.remove(0)),
            _ => self.edges.insert(0, Datum::Null),
        }
        self
    }

    pub fn union(sets: impl Iterator<Item = Ranges>) -> Ranges {
        // Sorting puts a start before an equal end, which joins neighbours.
        let mut events: Vec<(Datum, bool)> = sets
            .flat_map(|set| set.edges.into_iter().zip([false, true].into_iter().cycle()))
            .collect();
        events.sort_unstable();
        let (mut edges, mut depth) = (Vec::new(), 0usize);
        for (edge, is_end) in events {
            depth -= usize::from(is_end);
            if depth == 0 {
                edges.push(edge);
            }
            depth += usize::from(!is_end);
        }
        Ranges { edges }
    }

    pub fn intersection(sets: impl Iterator<Item = Ranges>) -> Ranges {
        Ranges::union(sets.map(|set| set.inverted_if(true))).inverted_if(true)
    }

    /// The values from `first` to `last`, with both.
    pub fn between(first: Cell, last: Cell, data_type: DataType) -> Ranges {
        let bound = |(comparison, end): (_, Cell)| {
            Ranges::compared(comparison, EqualRange::at(end.into(), data_type))
        };
        Ranges::intersection(
            [(Comparison::AtLeast, first), (Comparison::AtMost, last)].into_iter().map(bound),
        )
    }

    pub fn contains(&self, value: Cell) -> bool {
        self.edges.partition_point(|edge| edge.cell() <= value) % 2 == 1
    }

    /// Whether it has all keys from `least` on, or none of them.
    pub fn is_uniform_from(&self, least: i128) -> bool {
        self.edges.last().is_none_or(|edge| edge.cell() <= Cell::Key(least))
    }

    /// Its keys, if they are one range.
    pub(super) fn as_span(&self) -> Option<Range<i128>> {
        let key = |edge: &Datum| if let Datum::Key(key) = edge { *key } else { i128::MIN };
        match &self.edges[..] {
            [start] => Some(key(start)..i128::MAX),
            [start, end] => Some(key(start)..key(end)),
            _ => None,
        }
    }

    /// The texts that are in it, or left out of it, alone.
    pub fn single_texts(&self) -> impl Iterator<Item = &str> {
        let pairs = self.edges.windows(2).map(|pair| (pair[0].cell(), pair[1].cell().bytes()));
        pairs
            .filter(|(text, next)| {
                *text != Cell::Null && next.strip_suffix(&[0]) == Some(text.bytes())
            })
            .map(|(text, _)| text.text())
    }

    /// Each range's start, and the value just beyond it unless it has no end.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Cell<'_>, Option<Cell<'_>>)> {
        self.edges.chunks(2).map(|range| (range[0].cell(), range.get(1).map(Datum::cell)))
    }
}

impl Ranges {
    /// The values whose `ordinals` are in these.
    pub fn as_values(&self, ordinals: &Ordinals) -> Result<Ranges> {
        let count = i128::from(ordinals.bounds().len());
        let edge = |cell: Cell| cell.key().clamp(0, count) as i64;
        let spans =
            self.iter().map(|(start, end)| [edge(start), end.map_or(count as i64, edge) - 1]);
        let ends = spans.filter(|[first, last]| first <= last).flatten().collect();
        let ends = ordinals.values(&Column::from_keys(DataType::BigInt, ends, Vec::new()))?;
        let span =
            |at: usize| Ranges::between(ends.cell(at), ends.cell(at + 1), ordinals.data_type);
        Ok(Ranges::union((0..ends.len()).step_by(2).map(span)))
    }
}
