use std::collections::BTreeMap;

use regex::bytes::Regex;

use super::Ranges;

/// The rows for which a condition is true. NOT has been pushed into the leaves, none of which
/// but `Null` takes a NULL, so three-valued logic needs nothing more.
#[derive(Clone, Debug)]
pub(crate) enum Predicate {
    Constant(bool),
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Null {
        column: usize,
    },
    In {
        column: usize,
        values: Ranges,
    },
    /// The `candidates` that pass `test` or, if `negated`, all other texts.
    Like {
        column: usize,
        candidates: Ranges,
        test: Regex,
        negated: bool,
    },
}

impl Predicate {
    pub fn not_null(column: usize) -> Predicate {
        Predicate::In { column, values: Ranges::default().inverted_if(true) }
    }

    /// AND if `all`, and otherwise OR. Tests of one column become one, which reads it once.
    pub fn combine(all: bool, mut parts: Vec<Predicate>) -> Predicate {
        let (mut others, mut by_column) = (Vec::new(), BTreeMap::<usize, Vec<Ranges>>::new());
        while let Some(part) = parts.pop() {
            match part {
                Predicate::Constant(truth) if truth == all => {}
                Predicate::Constant(_) => return part,
                Predicate::All(inner) if all => parts.extend(inner),
                Predicate::Any(inner) if !all => parts.extend(inner),
                Predicate::In { column, values } => {
                    by_column.entry(column).or_default().push(values)
                }
                other => others.push(other),
            }
        }
        others.reverse();
        others.extend(by_column.into_iter().map(|(column, mut sets)| {
            let values = match sets.len() {
                1 => sets.remove(0),
                _ if all => Ranges::intersection(sets.into_iter()),
                _ => Ranges::union(sets.into_iter()),
            };
            Predicate::In { column, values }
        }));
        match others.len() {
            0 => Predicate::Constant(all),
            1 => others.remove(0),
            _ if all => Predicate::All(others),
            _ => Predicate::Any(others),
        }
    }
}
