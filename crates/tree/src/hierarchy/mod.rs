//! Four ways to keep a forest in a table, with the same operations on each.
//!
//! | Encoding | A row has | Descendants | A change touches |
//! |---|---|---|---|
//! | [`ParentPointers`] | `id, parent` | A walk | One row |
//! | [`NestedSet`] | `id, lft, rgt, depth` | One range | Up to all rows |
//! | [`Paths`] | `id, path, depth` | One prefix | The subtree's rows |
//! | [`Closure`] | `ancestor, descendant, depth` | One lookup | Those times their ancestors |
//!
//! ```
//! use bitsift_tree::hierarchy::{Hierarchy, NestedSet, ParentPointers, Paths};
//!
//! let links = ParentPointers::from_links([("food", None), ("a/b", Some("food"))])?;
//! let mut nested = NestedSet::from_hierarchy(&links)?;
//! nested.insert("tea", Some("a/b"))?;
//! assert_eq!(nested.ancestors("tea")?, ["a/b", "food"]);
//! assert_eq!(Paths::from_hierarchy(&nested)?.path("tea")?, "food/a%2Fb/tea/");
//! # Ok::<(), bitsift_tree::Error>(())
//! ```

mod closure;
mod nested_set;
mod parent_pointers;
mod paths;

pub use closure::Closure;
pub use nested_set::{NestedRow, NestedSet};
pub use parent_pointers::ParentPointers;
pub use paths::Paths;

use crate::{Error, Result};

/// A forest of text ids. A change that fails changes nothing.
pub trait Hierarchy: Sized {
    /// The same forest as `links`.
    fn from_parent_pointers(links: &ParentPointers) -> Result<Self>;
    /// Each id with its parent, and each parent before its children.
    fn links(&self) -> Vec<(&str, Option<&str>)>;

    /// The children of `id`.
    fn children(&self, id: &str) -> Result<Vec<&str>>;
    /// All nodes below `id`, each parent before its children.
    fn descendants(&self, id: &str) -> Result<Vec<&str>>;
    /// All nodes above `id`, from its parent up.
    fn ancestors(&self, id: &str) -> Result<Vec<&str>>;
    /// How many those are.
    fn depth(&self, id: &str) -> Result<usize>;

    /// Adds a leaf as the last child of `parent`, or as a root.
    fn insert(&mut self, id: &str, parent: Option<&str>) -> Result<()>;
    /// Makes `id`, with all below it, the last child of `parent`, or a root.
    fn move_under(&mut self, id: &str, parent: Option<&str>) -> Result<()>;
    /// Takes out `id` and all below it, and returns their number.
    fn delete(&mut self, id: &str) -> Result<usize>;

    /// The same forest as `other`, in this encoding.
    fn from_hierarchy(other: &impl Hierarchy) -> Result<Self> {
        Self::from_parent_pointers(&ParentPointers::from_links(other.links())?)
    }
}

/// An id as messages show it.
fn shown(id: &str) -> String {
    let start: String = id.chars().take(60).collect();
    format!("{start:?}{}", if start.len() < id.len() { "..." } else { "" })
}

fn no_such_id(id: &str) -> Error {
    Error::NoSuchId(shown(id))
}

fn check_insert(tree: &impl Hierarchy, id: &str, parent: Option<&str>) -> Result<()> {
    match parent.filter(|parent| tree.depth(parent).is_err()) {
        _ if tree.depth(id).is_ok() => Err(Error::RepeatedId(shown(id))),
        Some(parent) => Err(Error::MissingParent { id: shown(id), parent: shown(parent) }),
        None => Ok(()),
    }
}

fn check_move(tree: &impl Hierarchy, id: &str, parent: Option<&str>) -> Result<()> {
    tree.depth(id)?;
    match parent {
        Some(parent) if parent == id || tree.ancestors(parent)?.contains(&id) => Err(Error::Cycle(
            format!("{} cannot move under {}, which is within it", shown(id), shown(parent)),
        )),
        _ => Ok(()),
    }
}

fn check_size(size: u64, limit: u64, unit: &'static str) -> Result<()> {
    if size > limit { Err(Error::TooLarge { size, limit, unit }) } else { Ok(()) }
}
