//! `count_if(c)`, and the sum or mean of `c::INTEGER` or `CASE WHEN c THEN 1 ELSE 0 END`, follow from
//! counts with a `FILTER`, which a table has from its bitmaps.

use bitsift_value::{DataType, Result};

use crate::expr::arithmetic::{self, Operator};
use crate::expr::cast::cast;
use crate::expr::{Comparison, Expr, Function, logic};
use crate::leaf;
use crate::plan::{Aggregate, Arena, Measure, Plan};

pub(super) fn count(plan: &mut Plan, arena: &Arena) -> Result<()> {
    let Plan::Aggregate { input, keys, aggregates, many } = plan else { return Ok(()) };
    let Plan::Scan(scan) = &**input else { return Ok(()) };
    let local = || Vec::from_iter(keys.iter().map(|it| scan.localize(&it.1)));
    if many.is_some() && !leaf::have_few_grains(&scan.table, &local())? {
        return Ok(());
    }
    let (mut kept, mut later) = (Vec::<(_, Aggregate)>::new(), Vec::new());
    for (id, aggregate) in std::mem::take(aggregates) {
        let Some((condition, is_known)) = counted(&aggregate)? else {
            kept.push((id, aggregate));
            continue;
        };
        let [passing, all] = [Some(condition), is_known].map(|filter| {
            let count = Aggregate { filter, ..Aggregate::COUNT_ROWS };
            let known = kept.iter().find(|it| it.1 == count).map(|it| it.0);
            arena.expr(
                known.unwrap_or_else(|| kept.push_mut((arena.column(DataType::BigInt).0, count)).0),
            )
        });
        let has_rows = logic::compare(all.clone(), Comparison::Greater, Expr::integer(0))?;
        let value = match aggregate.measure {
            Measure::Sum => cast(passing, aggregate.data_type())?,
            _ => arithmetic::apply(passing, Operator::Divide, all)?,
        };
        later.push((id, logic::case(vec![(has_rows, value)], Expr::null(aggregate.data_type()))?));
    }
    *aggregates = kept;
    *plan = std::mem::take(plan).extend(later);
    Ok(())
}

/// When the argument is 1, and when it is not NULL unless that is always.
fn counted(aggregate: &Aggregate) -> Result<Option<(Expr, Option<Expr>)>> {
    let (Measure::Sum | Measure::Avg, Some(value), None, false) =
        (aggregate.measure, &aggregate.argument, &aggregate.filter, aggregate.distinct)
    else {
        return Ok(None);
    };
    let is_flag = |it: &Expr| {
        it.data_type == DataType::Boolean && it.as_call().is_some() && leaf::is_plain(it)
    };
    let condition = match value.as_call() {
        _ if value.data_type.scale().is_some_and(|it| it > 0) || value.data_type.is_float() => {
            return Ok(None);
        }
        Some((Function::Case, [condition, then, otherwise]))
            if is_flag(condition)
                && *then == Expr::integer(1)
                && *otherwise == Expr::integer(0) =>
        {
            return Ok(Some((condition.clone(), None)));
        }
        Some((Function::Cast { .. }, [inner])) => inner,
        _ => value,
    };
    if !is_flag(condition) {
        return Ok(None);
    }
    let either = vec![condition.clone(), logic::negated_if(true, condition.clone())?];
    Ok(Some((condition.clone(), Some(logic::any(either)?))))
}
