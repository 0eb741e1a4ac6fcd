//! Subplans, each run when it is first needed. A subquery then becomes a constant or a set of keys,
//! which a table's bitmaps can answer as if it had been typed.

use std::sync::Arc;

use bitsift_value::{DataType, Error, Fault, Result};

use super::pipeline::Source;
use super::spilled::Rows;
use super::{Executor, Found};
use crate::expr::{Expr, Function, Subquery};
use crate::keys::{self, KeyCollector, Keys};
use crate::plan::Plan;

impl Executor<'_> {
    fn once(&self, subplan: usize, find: impl FnOnce() -> Result<Found>) -> Result<Found> {
        let known = self.found.borrow()[subplan].clone();
        let (found, reads) = match known {
            Some(known) => known,
            None => {
                let outer = self.working_reads.take();
                let found = self.runtime.budget.in_full(find);
                let mut reads = self.working_reads.replace(outer);
                // A recursion inside the subplan has ended.
                reads.retain(|read| self.working.borrow().iter().any(|it| it.0 == *read));
                self.found.borrow_mut()[subplan].insert((found?, reads)).clone()
            }
        };
        reads.into_iter().for_each(|it| self.note_read(it));
        Ok(found)
    }

    /// The rows of a subplan that several read.
    pub(super) fn shared(&self, subplan: usize) -> Result<Source> {
        let find = || {
            let (pipeline, outputs) = self.open_projection(&self.subplans[subplan], &[])?;
            match self.runtime.attempt(|| pipeline.collect(&outputs, &self.runtime))? {
                Some(rows) => Ok(Found::Rows(rows)),
                None => Rows::new(&pipeline, outputs).write(&self.runtime).map(Found::Spooled),
            }
        };
        match self.once(subplan, find)? {
            Found::Rows(rows) => Ok(Source::Held(rows)),
            Found::Spooled(rows) => Ok(Source::Deferred(rows.to_source())),
            _ => unreachable!("a subplan has one use"),
        }
    }

    /// `expr` with its subqueries answered.
    pub(crate) fn resolve(&self, expr: &Expr) -> Result<Expr> {
        if !expr.has_subquery() {
            return Ok(expr.clone());
        }
        expr.transform(&mut |expr| match expr.as_call() {
            _ if !expr.has_subquery() => Ok(Some(expr.clone())),
            Some((Function::Subquery(subquery), arguments)) => self
                .answer(subquery, expr, arguments.first().map(|it| self.resolve(it)).transpose()?)
                .map(Some),
            _ => Ok(None),
        })
    }

    /// The rows of a subplan as keys for a subject of `data_type`, unless they do not fit in memory.
    pub(super) fn keys(&self, subplan: usize, data_type: DataType) -> Result<Option<Arc<Keys>>> {
        let (projection, runtime) = (&self.subplans[subplan], &*self.runtime);
        let find = || {
            if let Plan::IdSets(sets) = &projection.plan
                && projection.outputs[0].as_column() == Some(sets.column)
                && sets.data_type.shares_keys_with(data_type)
            {
                return Ok(Found::Keys(self.members(sets, &[])?.set.into_keys(data_type).into()));
            }
            let (mut keys, mut rows) =
                (KeyCollector::new(data_type, &runtime.budget), self.stream(projection)?);
            match rows
                .try_for_each(|batch| keys.add_all(&batch?.columns[0]))
                .and_then(|()| keys.finish())
            {
                Err(Error::Memory(shortage)) if shortage.step.is_none() => Ok(Found::TooManyKeys),
                keys => Ok(Found::Keys(keys?.into())),
            }
        };
        Ok(if let Found::Keys(keys) = self.once(subplan, find)? { Some(keys) } else { None })
    }

    fn answer(&self, subquery: &Subquery, call: &Expr, subject: Option<Expr>) -> Result<Expr> {
        let first_rows = |subplan: usize, most: u64| {
            let (pipeline, outputs) = self.open_projection(&self.subplans[subplan], &[])?;
            self.first_rows(&pipeline, &outputs, 0..most)
        };
        let subject_type = subject.as_ref().map_or(call.data_type, |it| it.data_type);
        let found = match *subquery {
            Subquery::Exists(subplan) => self.once(subplan, || {
                Ok(Found::Value(Expr::boolean(first_rows(subplan, 1)?.rows > 0)))
            })?,
            Subquery::Scalar(subplan) => self.once(subplan, || match first_rows(subplan, 2)? {
                batch if batch.rows > 1 => Err(several_rows()),
                batch => {
                    let value = batch.columns[0].cells().next().map(Into::into).unwrap_or_default();
                    Ok(Found::Value(Expr::constant(value, call.data_type)))
                }
            })?,
            Subquery::In(subplan) => {
                let too_many = || self.runtime.budget.exceeded().in_step("the keys of IN");
                Found::Keys(self.keys(subplan, subject_type)?.ok_or_else(too_many)?)
            }
            Subquery::InFile { slot, ref path, ref column } => self.once(slot, || {
                let keys = KeyCollector::new(subject_type, &self.runtime.budget);
                let notices = &mut self.notices.borrow_mut();
                keys::read_file(path, column.as_deref(), keys, notices)
                    .map(|it| Found::Keys(Arc::new(it)))
            })?,
            Subquery::InBitmap { slot, ref saved } => self.once(slot, || {
                let keys = KeyCollector::new(subject_type, &self.runtime.budget);
                Ok(Found::Keys(keys::read_bitmap(saved, keys)?.into()))
            })?,
        };
        match (found, subject) {
            (Found::Keys(keys), Some(subject)) => keys.test(subject),
            (Found::Value(value), _) => Ok(value),
            _ => unreachable!("a subplan has one use"),
        }
    }
}

pub(super) fn several_rows() -> Error {
    Error::query("a subquery that stands for a value has more than one row")
        .with_help("give it an aggregate, or ORDER BY and LIMIT 1")
        .because(Fault::SeveralRows)
}
