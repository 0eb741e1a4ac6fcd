use super::{Hierarchy, ParentPointers, check_insert, check_move, check_size, no_such_id};
use crate::{Error, Radix, Result};

/// Each node has the ids from its root down to it, each ended by `/`. In an id, `/`, `%` and `_` are
/// percent-encoded. Siblings are in the order of those bytes. See the [module's example](super).
#[derive(Clone, Debug, Default)]
pub struct Paths {
    ids: Radix<String>,
    paths: foldhash::HashMap<String, String>,
}

fn append_step(id: &str, path: &mut String) {
    for character in id.chars() {
        match character {
            '/' => path.push_str("%2F"),
            '%' => path.push_str("%25"),
            '_' => path.push_str("%5F"),
            _ => path.push(character),
        }
    }
    path.push('/');
}

impl Paths {
    /// The most bytes that the paths of one forest may have.
    pub const MOST_BYTES: u64 = 4 << 30;

    /// Shows `visit` each id of `links`, its path and its depth, holding only one path at a time.
    /// Paths past [`MOST_BYTES`](Self::MOST_BYTES) are refused before the first.
    pub fn for_each_row<E: From<Error>>(
        links: &ParentPointers,
        visit: impl FnMut(&str, &str, usize) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        fn walk<E>(
            links: &ParentPointers,
            mut visit: impl FnMut(&str, &str, usize) -> std::result::Result<(), E>,
        ) -> std::result::Result<(), E> {
            let (mut path, mut ends) = (String::new(), vec![0]);
            links.walk().try_for_each(|(id, depth)| {
                ends.truncate(depth + 1);
                path.truncate(ends[depth]);
                append_step(id, &mut path);
                ends.push(path.len());
                visit(id, &path, depth)
            })
        }
        let mut bytes = 0;
        walk::<Error>(links, |_, path, _| {
            bytes += path.len() as u64;
            Ok(())
        })?;
        check_size(bytes, Self::MOST_BYTES, "bytes of paths")?;
        walk(links, visit)
    }

    /// The path of `id`.
    pub fn path(&self, id: &str) -> Result<&str> {
        self.paths.get(id).map(String::as_str).ok_or_else(|| no_such_id(id))
    }

    fn set(&mut self, id: String, path: String) {
        self.ids.insert(path.as_bytes(), id.clone());
        self.paths.insert(id, path);
    }

    fn path_under(&self, id: &str, parent: Option<&str>) -> Result<String> {
        let mut path = parent.map_or(Ok(""), |parent| self.path(parent))?.to_owned();
        append_step(id, &mut path);
        Ok(path)
    }

    fn above<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a str> {
        let ends = path.rmatch_indices('/').skip(1);
        ends.filter_map(|(end, _)| self.ids.get(&path.as_bytes()[..=end])).map(String::as_str)
    }

    /// Takes out `id` and all below it, and returns them with what their paths have after its own.
    fn cut(&mut self, id: &str) -> Result<Vec<(String, String)>> {
        let top = self.path(id)?.to_owned();
        let paths: Vec<Vec<u8>> =
            self.ids.with_prefix(top.as_bytes()).map(|(path, _)| path).collect();
        let rows = paths.iter().filter_map(|path| self.paths.remove_entry(&self.ids.remove(path)?));
        Ok(rows.map(|(id, path)| (id, path[top.len()..].to_owned())).collect())
    }
}

impl Hierarchy for Paths {
    fn from_parent_pointers(links: &ParentPointers) -> Result<Self> {
        let mut paths = Paths::default();
        Paths::for_each_row::<Error>(links, |id, path, _| {
            paths.set(id.into(), path.into());
            Ok(())
        })?;
        Ok(paths)
    }

    fn links(&self) -> Vec<(&str, Option<&str>)> {
        self.ids.iter().map(|(_, id)| (id.as_str(), self.above(&self.paths[id]).next())).collect()
    }

    fn children(&self, id: &str) -> Result<Vec<&str>> {
        let top = self.path(id)?.as_bytes();
        let is_child =
            |path: &[u8]| path[top.len()..].iter().filter(|&&byte| byte == b'/').count() == 1;
        Ok(self
            .ids
            .with_prefix(top)
            .filter(|(path, _)| is_child(path))
            .map(|(_, id)| id.as_str())
            .collect())
    }

    fn descendants(&self, id: &str) -> Result<Vec<&str>> {
        Ok(self
            .ids
            .with_prefix(self.path(id)?.as_bytes())
            .skip(1)
            .map(|(_, id)| id.as_str())
            .collect())
    }

    fn ancestors(&self, id: &str) -> Result<Vec<&str>> {
        Ok(self.above(self.path(id)?).collect())
    }

    fn depth(&self, id: &str) -> Result<usize> {
        Ok(self.path(id)?.matches('/').count() - 1)
    }

    fn insert(&mut self, id: &str, parent: Option<&str>) -> Result<()> {
        check_insert(self, id, parent)?;
        self.path_under(id, parent).map(|path| self.set(id.into(), path))
    }

    fn move_under(&mut self, id: &str, parent: Option<&str>) -> Result<()> {
        check_move(self, id, parent)?;
        let top = self.path_under(id, parent)?;
        self.cut(id)?.into_iter().for_each(|(id, rest)| self.set(id, top.clone() + &rest));
        Ok(())
    }

    fn delete(&mut self, id: &str) -> Result<usize> {
        self.cut(id).map(|subtree| subtree.len())
    }
}
