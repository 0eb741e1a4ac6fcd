//! The aggregates that depend on the order of their rows: `first`, `last` and `list`.

use bitsift_value::{Cell, Column, DataType, Datum, Interner, Result, sort_key};

use crate::expr::{Cached, Source};
use crate::plan::{Aggregate, Measure};

/// Values with their *ranks*: bytes that sort as the aggregate's order does, and then as the rows come.
#[derive(Clone)]
pub(crate) struct Ordered {
    measure: Measure,
    groups: Vec<Vec<(Box<[u8]>, Datum)>>,
    bytes: usize,
    /// For `DISTINCT`: the values' type, each group and value that has been met, and its place in the group.
    distinct: Option<(DataType, Interner, Vec<u32>)>,
    spare: Vec<u8>,
}

impl Ordered {
    pub fn new(aggregate: &Aggregate) -> Self {
        let distinct = aggregate
            .distinct
            .then(|| (aggregate.argument_type(), Interner::default(), Vec::new()));
        Ordered {
            measure: aggregate.measure,
            groups: Vec::new(),
            bytes: 0,
            distinct,
            spare: Vec::new(),
        }
    }

    pub fn grow(&mut self, groups: usize) {
        self.groups.resize_with(groups, Vec::new);
    }

    pub fn add(
        &mut self,
        aggregate: &Aggregate,
        values: &Column,
        strip: &mut Cached<impl Source>,
        groups: &[u32],
    ) -> Result<()> {
        let keys = aggregate.order.iter().map(|key| strip.values(&key.expr).cloned());
        let (keys, mut rank) = (keys.collect::<Result<Vec<_>>>()?, Vec::new());
        for (at, &group) in groups.iter().enumerate() {
            rank.clear();
            for (column, key) in keys.iter().zip(&aggregate.order) {
                sort_key::write(column.cell(at), column.data_type, key.into(), &mut rank);
            }
            rank.extend(strip.source.position(strip.rows[at]).to_be_bytes());
            self.offer(group as usize, &rank, values.cell(at));
        }
        Ok(())
    }

    fn offer(&mut self, group: usize, rank: &[u8], value: Cell) {
        let size = |rank: &[u8], value: Cell| {
            size_of::<(Box<[u8]>, Datum)>() + 16 + rank.len() + value.bytes().len()
        };
        let held = &mut self.groups[group];
        if let (Measure::First | Measure::Last, Some((best, old))) = (self.measure, held.first()) {
            if (rank < &best[..]) != (self.measure == Measure::First) {
                return;
            }
            self.bytes -= size(best, old.cell());
            held.clear();
        }
        if let Some((data_type, met, places)) = &mut self.distinct {
            self.spare.clear();
            self.spare.extend(group.to_le_bytes());
            sort_key::write(value, *data_type, Default::default(), &mut self.spare);
            match places
                .get(met.intern(&self.spare) as usize)
                .map(|&place| &mut held[place as usize])
            {
                Some(known) if rank < &known.0[..] => return *known = (rank.into(), value.into()),
                Some(_) => return,
                None => places.push(held.len() as u32),
            }
        }
        held.reserve_exact(usize::from(held.is_empty()));
        held.push((rank.into(), value.into()));
        self.bytes += size(rank, value);
    }

    pub fn absorb(&mut self, other: Ordered, places: &[u32]) {
        for (&group, values) in places.iter().zip(other.groups) {
            values.iter().for_each(|(rank, value)| self.offer(group as usize, rank, value.cell()));
        }
    }

    pub fn value(&self, group: usize) -> Datum {
        let held = &self.groups[group];
        if self.measure != Measure::List || held.is_empty() {
            return held.first().map_or(Datum::Null, |(_, value)| value.clone());
        }
        let (mut sorted, mut list) = (Vec::from_iter(held), Vec::new());
        sorted.sort_by_key(|(rank, _)| rank);
        sorted.iter().for_each(|(_, value)| sort_key::write_element(value.cell(), &mut list));
        Datum::Text(list)
    }

    pub fn memory(&self) -> usize {
        size_of_val(&self.groups[..])
            + self.bytes
            + self.distinct.as_ref().map_or(0, |it| it.1.memory())
    }
}
