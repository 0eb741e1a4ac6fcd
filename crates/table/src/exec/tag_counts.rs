//! Counts for each tag, from the tags' bitmaps: no list is decoded.

use std::sync::Arc;

use bitsift_bitmap::ContainerView;
use bitsift_bitmap::kernel::prefetch;
use bitsift_store::{ColumnReader, Segment};
use bitsift_value::{Column, DataType, Result};

use super::budget::Claim;
use super::groups::Groups;
use super::selection::{Selection, Workspace};
use crate::expr::{ELEMENT, Expr, Source, Uses, evaluate, rows_where};
use crate::plan::{Aggregate, Grouping};

/// Decoding one row's list takes as long as looking at so many bitmaps.
const BITMAPS_A_ROW: usize = 8;

/// A segment's tags, for a query that only counts rows by them.
pub(super) struct TagCounts {
    reader: Arc<ColumnReader>,
    elements: Elements,
    /// The bitmaps whose elements pass the condition, each with its group once it has one.
    bitmaps: Vec<(u32, Option<u32>)>,
}

struct Elements(Column);

impl Source for Elements {
    fn load(&mut self, _: usize, _: DataType, rows: &[u32]) -> Result<Column> {
        Ok(self.0.take(rows))
    }
}

impl TagCounts {
    /// `None` if the query needs more than bitmaps.
    pub fn new(grouping: &Grouping, segment: &Segment) -> Result<Option<TagCounts>> {
        let reads_element =
            |expr: &Expr| matches!(expr.uses, Uses::Nothing | Uses::Column(ELEMENT));
        let Some((unnest, column)) =
            grouping.unnest.as_ref().and_then(|it| Some((it, it.list.as_column()?)))
        else {
            return Ok(None);
        };
        let reader = segment.column(column)?;
        let only_counts = grouping.aggregates.iter().all(|it| *it == Aggregate::COUNT_ROWS)
            && grouping.keys.iter().chain([&unnest.condition]).all(reads_element);
        let Some((tags, element)) =
            reader.tags().zip(unnest.list.data_type.element()).filter(|_| only_counts)
        else {
            return Ok(None);
        };
        let mut elements = Elements(tags.elements(element)?);
        // A tag that no selected row has may fail the condition; then the lists are decoded.
        let passing = rows_where(
            &unnest.condition,
            &mut elements,
            &(0..tags.count() as u32).collect::<Vec<_>>(),
        );
        let bitmaps =
            passing.ok().map(|bitmaps| bitmaps.into_iter().map(|it| (it, None)).collect());
        Ok(bitmaps.map(|bitmaps| TagCounts { reader, elements, bitmaps }))
    }

    pub fn pays(&self, selection: &Selection) -> bool {
        self.bitmaps.len() < selection.count as usize * BITMAPS_A_ROW
    }

    pub fn add(
        &mut self,
        keys: &[Expr],
        selection: &Selection,
        groups: &mut Groups,
        claim: &mut Claim,
        work: &mut Workspace,
    ) -> Result<()> {
        let Some(tags) = self.reader.tags() else { return Ok(()) };
        let counts = match selection.is_whole() {
            true => self
                .bitmaps
                .iter()
                .map(|&(bitmap, _)| tags.members(bitmap as usize, selection.block))
                .collect(),
            false => {
                let containers = self
                    .bitmaps
                    .iter()
                    .map(|&(bitmap, _)| tags.rows(bitmap as usize, selection.block));
                containers.collect::<Result<Vec<_>>>().map(|all| count_each(&all, selection))
            }
        };
        for ((bitmap, known), count) in self.bitmaps.iter_mut().zip(counts?) {
            let rows = || tags.rows(*bitmap as usize, selection.block);
            let group = match *known {
                _ if count == 0 => continue,
                _ if keys.is_empty() => 0,
                Some(group) => group,
                None => {
                    let keys = keys.iter().map(|key| evaluate(key, &mut self.elements, &[*bitmap]));
                    let group =
                        groups.find(&keys.collect::<Result<Vec<_>>>()?, |_| u64::MAX, claim)?[0];
                    let first = work.with_block(|shared, _| {
                        shared.clear();
                        rows()?.insert_into(shared);
                        shared.and(selection.rows().bytes());
                        Result::Ok(shared.first().unwrap_or(0))
                    })?;
                    groups.lower_first_row(group, selection.first_row + u64::from(first));
                    *known.insert(group)
                }
            };
            groups.add_count(group, count.into());
        }
        Ok(())
    }
}

/// How many selected rows each container has.
fn count_each(containers: &[ContainerView], selection: &Selection) -> Vec<u32> {
    const AHEAD: usize = 4;
    let count = |(at, container): (usize, &ContainerView)| {
        // Each lies with its tag's other blocks, far from the one before.
        let later = containers.get(at + AHEAD).map_or(&[][..], |later| later.bytes());
        (0..later.len().min(2048) + 63).step_by(64).for_each(|line| prefetch(later, line));
        container.count_in(selection.rows())
    };
    containers.iter().enumerate().map(count).collect()
}
