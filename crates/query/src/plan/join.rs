use std::cell::Cell;

use super::{ColumnId, ColumnSet, Plan};
use crate::expr::{Comparison, Expr, Function};

#[derive(Clone)]
pub(crate) struct Join {
    pub left: Plan,
    pub right: Plan,
    pub kind: JoinKind,
    /// Two rows match if all of these are true.
    pub conditions: Vec<Expr>,
    /// For the mark of `IN` or `ANY`, further conditions. The mark is NULL if they are true for no
    /// match, and unknown for some.
    pub tested: Vec<Expr>,
    /// Whether the left side is the one that is held in a hash table, and the right one streams.
    pub builds_left: bool,
    /// How many rows it is expected to give, once that has been estimated.
    pub rows: Cell<Option<f64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Full,
    /// As `Left`, but a second match is an error, as it is for a scalar subquery.
    Single,
    /// The left rows that have a match.
    Semi,
    /// Those that have none.
    Anti,
    /// All left rows, with this column telling which have a match.
    Mark(ColumnId),
}

impl Join {
    /// Whether a streamed row that matches no held one is dropped, so that the held keys may filter them.
    pub fn filters_streamed_side(&self) -> bool {
        self.kind != JoinKind::Full && self.builds_left
            || matches!(self.kind, JoinKind::Inner | JoinKind::Semi)
    }
}

/// An equality between the two sides, by which matches are looked up.
#[derive(Clone)]
pub(crate) struct JoinKey {
    pub left: Expr,
    pub right: Expr,
    /// As in `IS NOT DISTINCT FROM`.
    pub nulls_match: bool,
}

impl JoinKey {
    /// The sides as they are written, if `condition` is an equality.
    pub fn of(condition: &Expr) -> Option<JoinKey> {
        let (function @ (Function::Compare(Comparison::Equal) | Function::Same), [left, right]) =
            condition.as_call()?
        else {
            return None;
        };
        let [left, right] = [left, right].map(|side| side.without_plain_cast().clone());
        (!condition.is_volatile()).then_some(JoinKey {
            left,
            right,
            nulls_match: *function == Function::Same,
        })
    }

    pub fn flipped(self) -> JoinKey {
        JoinKey { left: self.right, right: self.left, ..self }
    }

    /// The keys among `conditions`, given the columns of the `left` side, and the other conditions.
    pub fn split(conditions: &[Expr], left: &ColumnSet) -> (Vec<JoinKey>, Vec<Expr>) {
        let is_across = |key: &JoinKey| {
            left.touches(&key.left)
                && left.covers(&key.left)
                && key.right.reads_any(&|_| true)
                && !left.touches(&key.right)
        };
        let (mut keys, mut others) = (Vec::new(), Vec::new());
        for condition in conditions {
            let ways =
                JoinKey::of(condition).into_iter().flat_map(|key| [key.clone(), key.flipped()]);
            match ways.into_iter().find(is_across) {
                Some(key) => keys.push(key),
                None => others.push(condition.clone()),
            }
        }
        (keys, others)
    }
}
