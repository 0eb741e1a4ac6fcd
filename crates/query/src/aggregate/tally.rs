//! The aggregates that count each value: `mode` and `histogram`.

use std::collections::BTreeMap;

use bitsift_value::{Cell, Column, DataType, Datum, Value};

/// For each group, each value's count and the position of its first row.
#[derive(Clone, Default)]
pub(crate) struct Tally {
    groups: Vec<foldhash::HashMap<Datum, (u64, u64)>>,
    bytes: usize,
}

impl Tally {
    pub fn grow(&mut self, groups: usize) {
        self.groups.resize_with(groups, Default::default);
    }

    pub fn add(&mut self, values: &Column, groups: &[u32], position: impl Fn(usize) -> u64) {
        let mut value = Datum::Null;
        for (at, (cell, &group)) in values.cells().zip(groups).enumerate() {
            match (cell.canonical(values.data_type), &mut value) {
                (Cell::Null, _) => continue,
                (Cell::Text(text), Datum::Text(spare)) => text.clone_into(spare),
                (cell, _) => value = cell.into(),
            }
            self.count(group as usize, &value, (1, position(at)));
        }
    }

    fn count(&mut self, group: usize, value: &Datum, (count, first): (u64, u64)) {
        match self.groups[group].get_mut(value) {
            Some(known) => *known = (known.0 + count, known.1.min(first)),
            None => {
                self.bytes += 2 * size_of::<(Datum, (u64, u64))>() + value.cell().bytes().len();
                self.groups[group].insert(value.clone(), (count, first));
            }
        }
    }

    pub fn absorb(&mut self, other: Tally, places: &[u32]) {
        for (&group, counts) in places.iter().zip(other.groups) {
            counts.iter().for_each(|(value, &counted)| self.count(group as usize, value, counted));
        }
    }

    /// Of equally frequent values the least if they are `in_order`, and otherwise the first.
    pub fn mode(&self, group: usize, in_order: bool) -> Cell<'_> {
        let best = self.groups[group]
            .iter()
            .min_by_key(|&(value, (count, first))| (!count, in_order.then_some(value), first));
        best.map_or(Cell::Null, |(value, _)| value.cell())
    }

    /// As DuckDB prints a map: `{a=2, b=1}`.
    pub fn histogram(&self, group: usize, data_type: DataType) -> Datum {
        let (sorted, mut text) = (BTreeMap::from_iter(&self.groups[group]), String::new());
        for (value, (count, _)) in sorted {
            text.push_str(if text.is_empty() { "{" } else { ", " });
            Value::of_cell(value.cell(), data_type).write_element(&mut text);
            text.extend(["=", itoa::Buffer::new().format(*count)]);
        }
        if text.is_empty() { Datum::Null } else { Datum::Text((text + "}").into()) }
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.groups[..]) + self.bytes
    }
}
