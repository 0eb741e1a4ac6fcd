//! Who can tell in which order an operator gives its rows.
//!
//! One table's groups must come in the order of their first rows. Operators that give them in another
//! add a *rank*, which is carried up to where the order can be seen and sorted by there.

use crate::expr::Expr;
use crate::plan::{Arena, ColumnId, Plan, SortKey};
use crate::stack::deeper;

#[derive(Clone)]
pub(crate) enum Order {
    Unseen,
    /// Unless two rows differ in one of these columns, by which they are sorted later.
    Seen(Vec<ColumnId>),
}

impl Order {
    pub const SEEN: Order = Order::Seen(Vec::new());

    /// Whether the groups of `input` by `keys` must come in the order of their first rows.
    pub fn is_promised(&self, keys: &[(ColumnId, Expr)], input: &Plan) -> bool {
        matches!(self, Order::Seen(sorted) if !keys.iter().all(|it| sorted.contains(&it.0)))
            && is_in_file_order(input)
    }

    /// That of the inputs of `plan`, if this is its own.
    pub fn below(self, plan: &Plan) -> Order {
        match (plan, self) {
            (Plan::Limit { .. } | Plan::Window { .. }, _)
            | (Plan::Union { .. }, Order::Seen(_)) => Order::SEEN,
            (Plan::Aggregate { aggregates, .. }, _)
                if aggregates.iter().any(|it| it.1.depends_on_order()) =>
            {
                Order::SEEN
            }
            (Plan::Sort { keys, .. }, Order::Seen(_)) => {
                Order::Seen(keys.iter().filter_map(|it| it.expr.as_column()).collect())
            }
            (Plan::Project { columns, .. }, Order::Seen(sorted)) => {
                let source = |id| {
                    columns.iter().find(|it| it.0 == id).map_or(Some(id), |it| it.1.as_column())
                };
                Order::Seen(sorted.into_iter().filter_map(source).collect())
            }
            (Plan::Filter { .. } | Plan::Unnest { .. } | Plan::Draw { .. }, order) => order,
            _ => Order::Unseen,
        }
    }
}

/// Whether its rows are one table's, in an order that is promised.
fn is_in_file_order(plan: &Plan) -> bool {
    match plan {
        Plan::Join(_) | Plan::Aggregate { .. } | Plan::Window { .. } | Plan::Union { .. } => false,
        _ => plan.inputs().first().is_none_or(|input| deeper(|| is_in_file_order(input))),
    }
}

pub(super) fn sort_by(plan: &mut Plan, rank: Option<Expr>) {
    if let Some(rank) = rank {
        *plan = std::mem::take(plan).sort(vec![SortKey::ascending(rank)]);
    }
}

/// Takes the `ranks` of the inputs of `plan`, and returns the one that it hands on.
pub(super) fn carry(plan: &mut Plan, mut ranks: Vec<Option<Expr>>, arena: &Arena) -> Option<Expr> {
    match (plan, &mut ranks[..]) {
        (Plan::Filter { .. } | Plan::Project { keeps_input: true, .. }, [own]) => {
            return own.take();
        }
        (Plan::Project { columns, .. }, [Some(own)]) => {
            let (id, column) = arena.column(own.data_type);
            columns.push((id, own.clone()));
            return Some(column);
        }
        (Plan::Sort { keys, .. }, [own]) => keys.extend(own.take().map(SortKey::ascending)),
        (plan, _) => {
            plan.inputs_mut().into_iter().zip(ranks).for_each(|(input, rank)| sort_by(input, rank))
        }
    }
    None
}
