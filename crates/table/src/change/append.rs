//! Adds the rows of files to an index, as new segments.

use std::path::Path;

use bitsift_value::Result;

use super::compact::tidy;
use crate::index::Revision;
use crate::ingest::{self, Taken, Writer};
use crate::{Builder, Index};

/// What [`Builder::append`] does with a file that begins with all the rows of an earlier one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Repeats {
    /// Fails, and changes nothing.
    #[default]
    Refuse,
    /// Takes only the rows after those.
    Resume,
    /// Takes all its rows.
    Force,
}

/// A finished append.
#[derive(Debug)]
pub struct Appended {
    /// The index with the new rows.
    pub index: Index,
    /// Their number.
    pub rows: u64,
    /// What the user should know about how the files were read.
    pub notices: Vec<String>,
}

impl Builder<'_> {
    /// Adds the rows of `files` to the index at `path`. They are read as its first files were,
    /// except where this builder's options say otherwise.
    ///
    /// ```
    /// use bitsift_table::{Builder, Repeats};
    ///
    /// let folder = tempfile::tempdir()?;
    /// let (log, path) = (folder.path().join("log.csv"), folder.path().join("log.sift"));
    /// std::fs::write(&log, "ms\n12\n")?;
    /// Builder::default().build(&[&log], &path)?;
    ///
    /// std::fs::write(&log, "ms\n12\n7.5\n")?;
    /// assert!(Builder::default().append(&[&log], &path, Repeats::Refuse).is_err());
    /// assert_eq!(Builder::default().append(&[&log], &path, Repeats::Resume)?.rows, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn append(
        &self,
        files: &[impl AsRef<Path>],
        path: impl AsRef<Path>,
        repeats: Repeats,
    ) -> Result<Appended> {
        let mut notices = Vec::new();
        // A slow pipe is waited for before the lock is taken.
        let sources = self.open_sources(files, &mut notices)?;
        let mut revision = Revision::begin(path.as_ref(), || self.tell_of_waiting())?;
        let (before, manifest) = (Index::new(revision.view()?), &mut revision.manifest);
        let recipe = self.amend(manifest.recipe.clone());
        let mut writer = Writer::new(&mut revision.files, self, &recipe);
        let Taken { fields, recipe, origins } = ingest::read_more(
            &sources,
            &before,
            recipe.clone(),
            repeats,
            &mut writer,
            &mut notices,
        )?;
        writer.finish()?;

        manifest.set_fields(fields);
        manifest.recipe.learn(recipe);
        ingest::remember(&mut manifest.origins, origins);
        manifest.segments.extend(revision.files.take());
        tidy(self, &mut revision)?;
        let index = Index { memory: self.memory, ..Index::new(revision.commit()?) };
        Ok(Appended { rows: index.rows() - before.rows(), index, notices })
    }
}
