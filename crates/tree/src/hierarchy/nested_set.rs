use std::ops::Range;
use std::sync::Arc;

use super::{Hierarchy, ParentPointers, check_insert, check_move, no_such_id};
use crate::Result;

/// A walk round the forest numbers each node as it enters and as it leaves, so a node's descendants
/// lie between its two numbers. See the [module's example](super).
#[derive(Clone, Debug, Default)]
pub struct NestedSet {
    /// By `left`.
    rows: Vec<NestedRow>,
    places: foldhash::HashMap<Arc<str>, usize>,
}

/// One node of a [`NestedSet`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NestedRow {
    /// Its id.
    pub id: Arc<str>,
    /// The number, from 1, at which the walk enters it.
    pub left: usize,
    /// The one at which it leaves.
    pub right: usize,
    /// The number of its ancestors.
    pub depth: usize,
}

impl NestedSet {
    /// Its rows, by `left`.
    pub fn rows(&self) -> &[NestedRow] {
        &self.rows
    }

    /// The places of `id` and its descendants.
    fn subtree(&self, id: &str) -> Result<Range<usize>> {
        let place = *self.places.get(id).ok_or_else(|| no_such_id(id))?;
        Ok(place..place + (self.rows[place].right - self.rows[place].left).div_ceil(2))
    }

    /// Puts in `subtree` as the last child of `parent`.
    fn graft(&mut self, mut subtree: Vec<NestedRow>, parent: Option<&str>) -> Result<()> {
        let (end, depth) = match parent.map(|parent| self.subtree(parent)).transpose()? {
            Some(rows) => (rows.end, self.rows[rows.start].depth + 1),
            None => (self.rows.len(), 0),
        };
        let top = subtree[0].depth;
        subtree.iter_mut().for_each(|row| row.depth = row.depth - top + depth);
        self.rows.splice(end..end, subtree);
        self.number();
        Ok(())
    }

    fn cut(&mut self, id: &str) -> Result<Vec<NestedRow>> {
        let subtree: Vec<NestedRow> = self.rows.drain(self.subtree(id)?).collect();
        self.number();
        Ok(subtree)
    }

    /// Sets the numbers from the rows' order and depths.
    fn number(&mut self) {
        let (mut open, mut next) = (Vec::<usize>::new(), 1);
        for place in 0..=self.rows.len() {
            for left in open.drain(self.rows.get(place).map_or(0, |row| row.depth)..).rev() {
                (self.rows[left].right, next) = (next, next + 1);
            }
            if let Some(row) = self.rows.get_mut(place) {
                (row.left, next) = (next, next + 1);
                open.push(place);
            }
        }
        self.places = self.rows.iter().map(|row| row.id.clone()).zip(0..).collect();
    }
}

impl Hierarchy for NestedSet {
    fn from_parent_pointers(links: &ParentPointers) -> Result<Self> {
        let rows =
            links.walk().map(|(id, depth)| NestedRow { id: id.into(), left: 0, right: 0, depth });
        let mut nested = NestedSet { rows: rows.collect(), places: Default::default() };
        nested.number();
        Ok(nested)
    }

    fn links(&self) -> Vec<(&str, Option<&str>)> {
        let (mut above, mut links) = (Vec::new(), Vec::new());
        for row in &self.rows {
            above.truncate(row.depth);
            links.push((&*row.id, above.last().copied()));
            above.push(&*row.id);
        }
        links
    }

    fn children(&self, id: &str) -> Result<Vec<&str>> {
        let rows = &self.rows[self.subtree(id)?];
        Ok(rows.iter().filter(|row| row.depth == rows[0].depth + 1).map(|row| &*row.id).collect())
    }

    fn descendants(&self, id: &str) -> Result<Vec<&str>> {
        Ok(self.rows[self.subtree(id)?][1..].iter().map(|row| &*row.id).collect())
    }

    fn ancestors(&self, id: &str) -> Result<Vec<&str>> {
        let (before, rest) = self.rows.split_at(self.subtree(id)?.start);
        Ok(before
            .iter()
            .rev()
            .filter(|row| row.right > rest[0].right)
            .map(|row| &*row.id)
            .collect())
    }

    fn depth(&self, id: &str) -> Result<usize> {
        Ok(self.rows[self.subtree(id)?.start].depth)
    }

    fn insert(&mut self, id: &str, parent: Option<&str>) -> Result<()> {
        check_insert(self, id, parent)?;
        self.graft(vec![NestedRow { id: id.into(), left: 0, right: 0, depth: 0 }], parent)
    }

    fn move_under(&mut self, id: &str, parent: Option<&str>) -> Result<()> {
        check_move(self, id, parent)?;
        self.cut(id).and_then(|subtree| self.graft(subtree, parent))
    }

    fn delete(&mut self, id: &str) -> Result<usize> {
        self.cut(id).map(|subtree| subtree.len())
    }
}
