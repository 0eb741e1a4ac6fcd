//! The parts of an AND or an OR.

use bitsift_value::Cell;

use super::{Expr, Function};

/// The parts of a chain of one connective, however it is bracketed.
fn operands(condition: &Expr, connective: &Function, parts: &mut Vec<Expr>) {
    match condition.as_call() {
        Some((function, inner)) if function == connective => {
            inner.iter().for_each(|it| operands(it, connective, parts))
        }
        _ => parts.push(condition.clone()),
    }
}

fn parts_of(condition: &Expr, connective: Function) -> Vec<Expr> {
    let mut parts = Vec::new();
    operands(condition, &connective, &mut parts);
    parts
}

/// The conditions that all hold just where `condition` does.
pub(crate) fn conjuncts(condition: &Expr) -> Vec<Expr> {
    let mut parts = parts_of(condition, Function::And);
    parts.retain(|part| part.as_constant() != Some(Cell::Key(1)));
    parts
}

/// The branches of an OR.
pub(crate) fn disjuncts(condition: &Expr) -> Vec<Expr> {
    parts_of(condition, Function::Or)
}
