use std::collections::BTreeMap;

use bitsift_value::{Cell, Result};

use super::grain_filter::tested_column;
use crate::expr::{Expr, Function, Ranges, logic};

/// The rows for which a condition is true. NOT has been pushed into the leaves, each of which
/// knows whether it takes a NULL, so three-valued logic needs nothing more.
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
    /// Any other condition.
    Computed(Expr),
}

impl Predicate {
    /// The rows for which `condition` has the `wanted` truth value, which NULL never is.
    pub fn of(condition: &Expr, wanted: bool) -> Result<Predicate> {
        let computed = |condition: &Expr, wanted: bool| {
            logic::negated_if(!wanted, condition.clone()).map(Predicate::Computed)
        };
        let Some((function, arguments)) = condition.as_call() else {
            return match condition.as_constant() {
                Some(truth) => Ok(Predicate::Constant(truth == Cell::Key(wanted.into()))),
                None => Predicate::of(
                    &logic::among(condition.clone(), vec![Expr::boolean(wanted)])?,
                    true,
                ),
            };
        };
        Ok(match (function, arguments.first().and_then(Expr::as_column)) {
            (Function::And | Function::Or, _) => {
                let parts = arguments.iter().map(|part| Predicate::of(part, wanted));
                Predicate::combine(
                    (*function == Function::And) == wanted,
                    parts.collect::<Result<_>>()?,
                )
            }
            (Function::Not, _) => Predicate::of(&arguments[0], !wanted)?,
            (Function::IsNull, Some(column)) if wanted => Predicate::Null { column },
            (Function::IsNull, Some(column)) => Predicate::not_null(column),
            (Function::Within(values), column) => {
                let values = values.clone().inverted_if(!wanted);
                match column {
                    Some(column) => Predicate::In { column, values },
                    None if let Some((Function::Ordinal(ordinals), [stored])) =
                        arguments[0].as_call()
                        && let Some(column) = stored.as_column() =>
                    {
                        Predicate::In { column, values: values.as_values(ordinals)? }
                    }
                    None => Predicate::Computed(logic::test(
                        Function::Within(values),
                        arguments[0].clone(),
                    )?),
                }
            }
            _ => computed(condition, wanted)?,
        })
    }

    /// The rows for which all `conditions` are true.
    pub fn of_all(conditions: &[Expr]) -> Result<Predicate> {
        Ok(Predicate::combine(
            true,
            conditions.iter().map(|it| Predicate::of(it, true)).collect::<Result<_>>()?,
        ))
    }

    fn not_null(column: usize) -> Predicate {
        Predicate::In { column, values: Ranges::default().inverted_if(true) }
    }

    /// AND if `all`, and otherwise OR. Tests of one column become one, which reads it once.
    pub fn combine(all: bool, mut parts: Vec<Predicate>) -> Predicate {
        let (mut others, mut by_column) = (Vec::new(), BTreeMap::<usize, Vec<Ranges>>::new());
        let connect = if all { logic::all } else { logic::any };
        while let Some(part) = parts.pop() {
            match part {
                Predicate::Constant(truth) if truth == all => {}
                Predicate::Constant(_) => return part,
                Predicate::All(inner) if all => parts.extend(inner),
                Predicate::Any(inner) if !all => parts.extend(inner),
                Predicate::In { column, values } => {
                    by_column.entry(column).or_default().push(values)
                }
                Predicate::Computed(own)
                    if let Some(Predicate::Computed(next)) = others.last_mut()
                        && tested_column(&own)
                            .is_some_and(|it| Some(it) == tested_column(next))
                        && let Ok(both) = connect(vec![own.clone(), next.clone()]) =>
                {
                    *next = both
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
