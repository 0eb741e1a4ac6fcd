//! `WITH RECURSIVE`.

use std::sync::Arc;

use bitsift_value::{Batch, Error, Result};

use super::Executor;
use super::held::{self, Held};
use crate::key_table::KeyTable;
use crate::plan::{ColumnId, Projection};

const MOST_STEPS: usize = 1_000_000;

impl Executor<'_> {
    pub(super) fn recurse(
        &self,
        start: &Projection,
        step: &Projection,
        name: ColumnId,
        is_distinct: bool,
    ) -> Result<Batch> {
        let types = || start.outputs.iter().map(|it| it.data_type);
        let (mut all, mut claim) = (Vec::new(), self.runtime.budget.claim());
        let (mut seen, mut seen_claim) =
            (KeyTable::new(types().collect(), 1 << 16), self.runtime.budget.claim());
        let mut found = self.hold(start)?;
        for _ in 0..=MOST_STEPS {
            if is_distinct {
                let mut next = seen.len() as u32;
                let numbers = seen.insert(&found.batch.columns, found.batch.rows);
                let is_new = |&row: &u32| {
                    let is_new = numbers[row as usize] == next;
                    next += u32::from(is_new);
                    is_new
                };
                let new: Vec<u32> = (0..found.batch.rows as u32).filter(is_new).collect();
                found = Held::new(held::take(&found.batch, &new), &self.runtime)?;
                seen_claim.set(seen.memory())?;
            }
            if found.batch.rows == 0 {
                return Ok(held::concatenate(all, types()));
            }
            let columns = found.batch.columns.iter().map(|it| it.clone().without_unused_texts());
            claim.add(held::memory(
                all.push_mut(Batch { columns: columns.collect(), rows: found.batch.rows }),
            ))?;
            self.working.borrow_mut().push((name, found));
            let next = self.hold(step);
            self.working.borrow_mut().pop();
            self.found
                .borrow_mut()
                .iter_mut()
                .for_each(|it| _ = it.take_if(|(_, reads)| reads.contains(&name)));
            found = next?;
        }
        let problem = format!("WITH RECURSIVE still finds rows after {MOST_STEPS} steps");
        Err(Error::query(problem).with_help("UNION in place of UNION ALL stops at a cycle"))
    }

    pub(super) fn note_read(&self, recursion: ColumnId) {
        let mut reads = self.working_reads.borrow_mut();
        if !reads.contains(&recursion) {
            reads.push(recursion);
        }
    }

    pub(super) fn working_rows(&self, recursion: ColumnId) -> Arc<Held> {
        self.note_read(recursion);
        let working = self.working.borrow();
        working
            .iter()
            .rfind(|it| it.0 == recursion)
            .expect("only its step reads a recursion's rows")
            .1
            .clone()
    }
}
