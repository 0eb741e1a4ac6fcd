use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Hierarchy, ParentPointers, check_insert, check_move, check_size, no_such_id};
use crate::{Error, Result};

/// An id and its parent.
type Link = (Arc<str>, Option<Arc<str>>);

/// A row for each node and each of its ancestors, itself included, with the distance between them.
/// Siblings are in the order of their ids. See the [module's example](super).
#[derive(Clone, Debug, Default)]
pub struct Closure {
    nodes: foldhash::HashMap<Arc<str>, Node>,
}

/// A node's rows, on both sides.
#[derive(Clone, Debug, Default)]
struct Node {
    /// By distance, from itself up.
    above: Vec<Arc<str>>,
    below: BTreeSet<(usize, Arc<str>)>,
}

impl Closure {
    /// The most rows that one forest may have.
    pub const MOST_ROWS: u64 = 500_000_000;

    /// Shows `visit` each ancestor, descendant and distance of `links`, without holding them. More
    /// than [`MOST_ROWS`](Self::MOST_ROWS) are refused before the first.
    pub fn for_each_row<E: From<Error>>(
        links: &ParentPointers,
        mut visit: impl FnMut(&str, &str, usize) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        check_size(links.walk().map(|(_, depth)| depth as u64 + 1).sum(), Self::MOST_ROWS, "rows")?;
        let mut above = Vec::new();
        links.walk().try_for_each(|(id, depth)| {
            above.truncate(depth);
            above.push(id);
            above
                .iter()
                .enumerate()
                .try_for_each(|(level, ancestor)| visit(ancestor, id, depth - level))
        })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.nodes.values().map(|node| node.above.len()).sum()
    }

    fn node(&self, id: &str) -> Result<&Node> {
        self.nodes.get(id).ok_or_else(|| no_such_id(id))
    }

    /// Takes out `id` and all below it, and returns those with their parents.
    fn cut(&mut self, id: &str) -> Result<Vec<Link>> {
        let (subtree, mut links) = (self.node(id)?.below.clone(), Vec::new());
        for (_, id) in subtree {
            let above = self.nodes.remove(&id).unwrap_or_default().above;
            for (distance, ancestor) in above.iter().enumerate() {
                self.nodes
                    .get_mut(ancestor)
                    .map(|ancestor| ancestor.below.remove(&(distance, id.clone())));
            }
            links.push((id, above.get(1).cloned()));
        }
        Ok(links)
    }
}

impl Hierarchy for Closure {
    fn from_parent_pointers(links: &ParentPointers) -> Result<Self> {
        Closure::for_each_row::<Error>(links, |_, _, _| Ok(()))?;
        let mut closure = Closure::default();
        links.links().into_iter().try_for_each(|(id, parent)| closure.insert(id, parent))?;
        Ok(closure)
    }

    fn links(&self) -> Vec<(&str, Option<&str>)> {
        let mut lines: Vec<&[Arc<str>]> = self.nodes.values().map(|node| &node.above[..]).collect();
        lines.sort_unstable_by_key(|above| (above.len(), &above[0]));
        lines.into_iter().map(|above| (&*above[0], above.get(1).map(|parent| &**parent))).collect()
    }

    fn children(&self, id: &str) -> Result<Vec<&str>> {
        Ok(self
            .node(id)?
            .below
            .iter()
            .skip(1)
            .take_while(|it| it.0 == 1)
            .map(|(_, id)| &**id)
            .collect())
    }

    fn descendants(&self, id: &str) -> Result<Vec<&str>> {
        Ok(self.node(id)?.below.iter().skip(1).map(|(_, id)| &**id).collect())
    }

    fn ancestors(&self, id: &str) -> Result<Vec<&str>> {
        Ok(self.node(id)?.above[1..].iter().map(|id| &**id).collect())
    }

    fn depth(&self, id: &str) -> Result<usize> {
        Ok(self.node(id)?.above.len() - 1)
    }

    fn insert(&mut self, id: &str, parent: Option<&str>) -> Result<()> {
        check_insert(self, id, parent)?;
        let (id, mut above) = (Arc::<str>::from(id), Vec::new());
        above.push(id.clone());
        above.extend(parent.iter().flat_map(|&parent| self.nodes[parent].above.iter().cloned()));
        for (distance, ancestor) in above.iter().enumerate() {
            self.nodes.entry(ancestor.clone()).or_default().below.insert((distance, id.clone()));
        }
        self.nodes.entry(id).or_default().above = above;
        Ok(())
    }

    fn move_under(&mut self, id: &str, parent: Option<&str>) -> Result<()> {
        check_move(self, id, parent)?;
        let subtree = self.cut(id)?;
        self.insert(id, parent)?;
        subtree[1..].iter().try_for_each(|(id, parent)| self.insert(id, parent.as_deref()))
    }

    fn delete(&mut self, id: &str) -> Result<usize> {
        self.cut(id).map(|subtree| subtree.len())
    }
}
