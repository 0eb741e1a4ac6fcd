//! A table's test of `x IN (SELECT ...)`, where the keys do not fit in memory. A join finds the rows that
//! pass, and a bitmap of those takes the keys' place. So the table's rows keep their order.

use bitsift_value::{DataType, Error, Result};

use crate::exec::Executor;
use crate::expr::{Comparison, Expr, Function, Subquery, logic};
use crate::keys::KeyCollector;
use crate::plan::{JoinKind, Plan, Projection, Scan};

impl Executor<'_> {
    /// The conditions of `scan`, with their subqueries answered.
    pub(in crate::exec) fn conditions_of(&self, scan: &Scan) -> Result<Vec<Expr>> {
        let mut answered = Vec::new();
        for condition in &scan.filter {
            let condition = condition.transform(&mut |expr| match expr.as_call() {
                _ if !expr.has_subquery() => Ok(Some(expr.clone())),
                Some((&Function::Subquery(Subquery::In(subplan)), [subject]))
                    if subject.data_type.has_bytes()
                        == self.subplans[subplan].outputs[0].data_type.has_bytes()
                        && !subject.is_volatile()
                        && self.keys(subplan, subject.data_type)?.is_none() =>
                {
                    // The conditions before it may keep the subject from failing.
                    let rows = Scan { filter: answered.clone(), ..scan.clone() };
                    match self.membership(rows, self.resolve(subject)?, &self.subplans[subplan]) {
                        // An `OR` or a `CASE` around it may have too. The keys must then be held.
                        Err(Error::Query(_)) if expr != condition && !subject.cannot_fail() => {
                            Ok(None)
                        }
                        test => test.map(Some),
                    }
                }
                _ => Ok(None),
            })?;
            answered.push(self.resolve(&condition)?);
        }
        Ok(answered)
    }

    /// `subject IN keys`, for the rows of `scan`.
    fn membership(&self, scan: Scan, subject: Expr, keys: &Projection) -> Result<Expr> {
        let (rowid, key) = (Expr::column(scan.ids().end - 1, DataType::BigInt), &keys.outputs[0]);
        let is_equal = logic::compare(subject.clone(), Comparison::Equal, key.clone())?;
        let plan = Plan::Scan(scan).join(JoinKind::Semi, keys.plan.clone(), vec![is_equal]);
        let mut members = KeyCollector::new(DataType::BigInt, &self.runtime.budget);
        let mut rows = self.stream(&Projection { plan, outputs: vec![rowid.clone()] })?;
        self.runtime
            .budget
            .in_full(|| rows.try_for_each(|batch| members.add_all(&batch?.columns[0])))?;
        drop(rows);
        let plan = keys.plan.clone().filter(vec![logic::is_null(key.clone())?]);
        let (nulls, none) = self.open_projection(&Projection { plan, outputs: Vec::new() }, &[])?;
        let is_doubtful = match self.first_rows(&nulls, &none, 0..1)?.rows {
            0 => logic::is_null(subject)?,
            _ => Expr::boolean(true),
        };
        let unknown = logic::all(vec![is_doubtful, Expr::null(DataType::Boolean)])?;
        logic::any(vec![members.finish()?.test_known(rowid)?, unknown])
    }
}
