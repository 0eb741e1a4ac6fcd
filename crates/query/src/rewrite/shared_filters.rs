//! A subplan that several operators read need hold only the rows that at least one of them keeps.

use bitsift_value::Result;

use super::conditions::factored;
use super::estimate::Estimator;
use super::push_down;
use crate::expr::{Expr, logic};
use crate::plan::{ColumnId, Plan, Projection};

/// The conditions right above one reader, and the output that each of its columns is.
type Reader = (Vec<Expr>, Vec<(ColumnId, usize)>);

/// The readers' own conditions must have been pushed down to them.
pub(super) fn push_into_subplans(root: &Projection, subplans: &mut [Projection]) -> Result<()> {
    let mut readers = vec![Vec::new(); subplans.len()];
    find_readers(&root.plan, &mut readers);
    for at in (0..subplans.len()).rev() {
        let (earlier, [Projection { plan, outputs }, ..]) = subplans.split_at_mut(at) else {
            continue;
        };
        let own = std::mem::take(&mut readers[at]);
        let kept = |(conditions, columns): &Reader| {
            let definitions: Vec<_> =
                columns.iter().map(|&(id, at)| (id, outputs[at].clone())).collect();
            let conditions = conditions.iter().filter_map(|it| it.substitute(&definitions).ok());
            Some(conditions.filter(Expr::cannot_fail).collect::<Vec<_>>())
                .filter(|it| !it.is_empty())
        };
        if let Some(kept) =
            own.iter().map(kept).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())
        {
            let any = logic::any(kept.into_iter().map(logic::all).collect::<Result<_>>()?)?;
            *plan =
                push_down::push(std::mem::take(plan), factored(&[any])?, &Estimator::new(earlier))?;
        }
        find_readers(plan, &mut readers);
    }
    Ok(())
}

fn find_readers(plan: &Plan, readers: &mut [Vec<Reader>]) {
    // An operator is visited just before its first input.
    let mut above: &[Expr] = &[];
    plan.for_each(&mut |plan| {
        if let Plan::Shared { subplan, columns } = plan {
            readers[*subplan].push((above.to_vec(), columns.clone()));
        }
        above = if let Plan::Filter { conditions, .. } = plan { conditions } else { &[] };
    });
}
