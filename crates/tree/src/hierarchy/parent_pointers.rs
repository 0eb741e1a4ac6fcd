use std::sync::Arc;

use super::{Hierarchy, check_move, no_such_id, shown};
use crate::{Error, Result};

/// The node above all roots.
const TOP: usize = 0;

/// Each node knows its parent and its children. See the [module's example](super).
#[derive(Clone, Debug)]
pub struct ParentPointers {
    nodes: Vec<Node>,
    places: foldhash::HashMap<Arc<str>, usize>,
    /// The places of deleted nodes.
    free: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
struct Node {
    id: Arc<str>,
    parent: usize,
    children: Vec<usize>,
}

impl Default for ParentPointers {
    fn default() -> Self {
        ParentPointers {
            nodes: vec![Node::default()],
            places: Default::default(),
            free: Vec::new(),
        }
    }
}

impl ParentPointers {
    /// The forest of ids and their parents, in any order. Siblings keep theirs.
    pub fn from_links<'a>(
        links: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Result<Self> {
        let mut forest = ParentPointers::default();
        let links = links
            .into_iter()
            .map(|(id, parent)| Ok((forest.add(id)?, parent)))
            .collect::<Result<Vec<_>>>()?;
        for (node, parent) in links {
            forest.attach(node, forest.parent_place(&forest.nodes[node].id, parent)?);
        }
        let mut is_reached = vec![false; forest.nodes.len()];
        forest.below(TOP).for_each(|(node, _)| is_reached[node] = true);
        match (1..forest.nodes.len()).find(|&node| !is_reached[node]) {
            Some(stray) => Err(forest.cycle_above(stray)),
            None => Ok(forest),
        }
    }

    fn cycle_above(&self, stray: usize) -> Error {
        let start = self.upwards(stray).nth(self.nodes.len()).unwrap_or(stray);
        let length = 1 + self.upwards(start).skip(1).take_while(|&node| node != start).count();
        let ids: Vec<String> = self
            .upwards(start)
            .take(length.min(8) + 1)
            .map(|it| shown(&self.nodes[it].id))
            .collect();
        let more =
            if length > 8 { format!(", and so on round {length} ids") } else { String::new() };
        Error::Cycle(ids.join(" under ") + &more)
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// Each id with its depth: a node, and then each of its children with all below that.
    pub fn walk(&self) -> impl Iterator<Item = (&str, usize)> {
        self.below(TOP).map(|(node, depth)| (&*self.nodes[node].id, depth))
    }

    fn below(&self, top: usize) -> impl Iterator<Item = (usize, usize)> {
        let mut levels = vec![self.nodes[top].children.iter()];
        std::iter::from_fn(move || {
            loop {
                match levels.last_mut()?.next() {
                    None => drop(levels.pop()),
                    Some(&node) => {
                        levels.push(self.nodes[node].children.iter());
                        return Some((node, levels.len() - 2));
                    }
                }
            }
        })
    }

    /// `node` and its ancestors.
    fn upwards(&self, node: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(node), |&node| Some(self.nodes[node].parent))
            .take_while(|&node| node != TOP)
    }

    fn ids(&self, nodes: impl Iterator<Item = usize>) -> Vec<&str> {
        nodes.map(|node| &*self.nodes[node].id).collect()
    }

    fn place(&self, id: &str) -> Result<usize> {
        self.places.get(id).copied().ok_or_else(|| no_such_id(id))
    }

    fn parent_place(&self, id: &str, parent: Option<&str>) -> Result<usize> {
        let Some(parent) = parent else { return Ok(TOP) };
        self.place(parent)
            .map_err(|_| Error::MissingParent { id: shown(id), parent: shown(parent) })
    }

    fn add(&mut self, id: &str) -> Result<usize> {
        if self.places.contains_key(id) {
            return Err(Error::RepeatedId(shown(id)));
        }
        let place = self.free.pop().unwrap_or(self.nodes.len());
        self.nodes.resize_with(self.nodes.len().max(place + 1), Node::default);
        self.nodes[place].id = id.into();
        self.places.insert(self.nodes[place].id.clone(), place);
        Ok(place)
    }

    fn attach(&mut self, node: usize, parent: usize) {
        self.nodes[node].parent = parent;
        self.nodes[parent].children.push(node);
    }

    fn detach(&mut self, node: usize) {
        let parent = self.nodes[node].parent;
        self.nodes[parent].children.retain(|&child| child != node);
    }
}

impl Hierarchy for ParentPointers {
    fn from_parent_pointers(links: &ParentPointers) -> Result<Self> {
        Ok(links.clone())
    }

    fn links(&self) -> Vec<(&str, Option<&str>)> {
        let parent = |node: &Node| (node.parent != TOP).then(|| &*self.nodes[node.parent].id);
        self.below(TOP)
            .map(|(node, _)| (&*self.nodes[node].id, parent(&self.nodes[node])))
            .collect()
    }

    fn children(&self, id: &str) -> Result<Vec<&str>> {
        Ok(self.ids(self.nodes[self.place(id)?].children.iter().copied()))
    }

    fn descendants(&self, id: &str) -> Result<Vec<&str>> {
        Ok(self.ids(self.below(self.place(id)?).map(|(node, _)| node)))
    }

    fn ancestors(&self, id: &str) -> Result<Vec<&str>> {
        Ok(self.ids(self.upwards(self.place(id)?).skip(1)))
    }

    fn depth(&self, id: &str) -> Result<usize> {
        Ok(self.upwards(self.place(id)?).count() - 1)
    }

    fn insert(&mut self, id: &str, parent: Option<&str>) -> Result<()> {
        let parent = self.parent_place(id, parent)?;
        self.add(id).map(|node| self.attach(node, parent))
    }

    fn move_under(&mut self, id: &str, parent: Option<&str>) -> Result<()> {
        check_move(self, id, parent)?;
        let (node, parent) = (self.place(id)?, self.parent_place(id, parent)?);
        self.detach(node);
        self.attach(node, parent);
        Ok(())
    }

    fn delete(&mut self, id: &str) -> Result<usize> {
        let top = self.place(id)?;
        let subtree: Vec<usize> = self.below(top).map(|(node, _)| node).chain([top]).collect();
        self.detach(top);
        subtree
            .iter()
            .for_each(|&node| _ = self.places.remove(&std::mem::take(&mut self.nodes[node]).id));
        self.free.extend(&subtree);
        Ok(subtree.len())
    }
}
