//! Counts the rows of `unnest` by its elements on the bitmaps of tags, with no list decoded.

use bitsift_value::DataType;

use crate::expr::cast::cast;
use crate::expr::{self, Expr};
use crate::plan::{Aggregate, Arena, Measure, Plan};

pub(super) fn count_on_bitmaps(plan: &mut Plan, arena: &Arena) {
    if let Some(counted) = counted(plan, arena) {
        *plan = counted;
    }
}

fn counted(plan: &Plan, arena: &Arena) -> Option<Plan> {
    let Plan::Aggregate { input, keys, aggregates, .. } = plan else { return None };
    let (unnest, conditions) = match &**input {
        Plan::Filter { input, conditions } => (&**input, &conditions[..]),
        other => (other, &[][..]),
    };
    let Plan::Unnest { input, list, element } = unnest else { return None };
    let Plan::Scan(scan) = &**input else { return None };
    let reads_more = |expr: &Expr| expr.is_volatile() || expr.reads_any(&|id| id != *element);
    if expr::lists::tagged_column(list).is_none()
        || aggregates.iter().any(|it| it.1 != Aggregate::COUNT_ROWS)
        || keys.iter().map(|it| &it.1).chain(conditions).any(reads_more)
    {
        return None;
    }
    let (count, each) = arena.column(DataType::BigInt);
    let sum = Aggregate::of(Measure::Sum, each);
    let (id, total) = arena.column(sum.data_type());
    let total =
        expr::call("coalesce", vec![cast(total, DataType::BigInt).ok()?, Expr::integer(0)]).ok()?;
    let counts =
        Plan::TagCounts { scan: scan.clone(), list: list.clone(), element: *element, count };
    let summed = counts.filter(conditions.to_vec()).aggregate(keys.clone(), vec![(id, sum)]);
    Some(summed.extend(aggregates.iter().map(|it| (it.0, total.clone())).collect()))
}
