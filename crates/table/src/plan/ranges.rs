use crate::data::{Cell, DataType, Datum};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
}

impl Comparison {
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
pub(crate) struct Spot {
    start: Datum,
    end: Datum,
}

impl Spot {
    /// At a value that is not NULL.
    pub fn at(value: Datum, data_type: DataType) -> Spot {
        match value {
            // -0.0 and 0.0.
            Datum::Key(-1 | 0) if data_type.is_float() => {
                Spot { start: Datum::Key(-1), end: Datum::Key(1) }
            }
            Datum::Key(key) => Spot { start: value, end: Datum::Key(key.saturating_add(1)) },
            Datum::Text(ref text) => {
                Spot { end: Datum::Text([text, &[0][..]].concat()), start: value }
            }
            Datum::Null => Spot { start: Datum::Null, end: Datum::Null },
        }
    }

    /// At `key` if `exact`, and otherwise between it and the next.
    pub fn at_or_after(key: i128, exact: bool) -> Spot {
        Spot { start: Datum::Key(key + i128::from(!exact)), end: Datum::Key(key + 1) }
    }
}

/// A set of values of one type, never with NULL in it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Ranges {
    /// Ascending. The set starts at the first, stops just before the second, and so on in turns.
    /// A first edge of NULL, which sorts below every value, leaves it open at the bottom.
    edges: Vec<Datum>,
}

impl Ranges {
    pub fn compared(comparison: Comparison, Spot { start, end }: Spot) -> Ranges {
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

    pub fn contains(&self, value: Cell) -> bool {
        self.edges.partition_point(|edge| edge.cell() <= value) % 2 == 1
    }

    /// Each range's start, and the value just beyond it unless it has no end.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Cell<'_>, Option<Cell<'_>>)> {
        self.edges.chunks(2).map(|range| (range[0].cell(), range.get(1).map(Datum::cell)))
    }
}
