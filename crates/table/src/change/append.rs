//! Adds the rows of files to an index, as new segments.

use std::path::Path;

use bitsift_ingest::{Loaded, Repeats, Source, add_origins, load_more};
use bitsift_io::Term;
use bitsift_store::Table;
use bitsift_value::{Result, excerpt};

use super::compact::tidy;
use super::to_text::write_as_text;
use crate::build::{BuildSettings, Stored, Writer};
use crate::index::Revision;
use crate::{Builder, Index};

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
        let sources = self.open_more_sources(files, path.as_ref(), repeats, &mut notices)?;
        if sources.is_empty() {
            let index = Index::open(path)?.with_budget(self.memory);
            return Ok(Appended { rows: 0, index, notices });
        }
        self.append_sources(&sources, path.as_ref(), repeats, notices)
    }

    pub(crate) fn append_sources(
        &self,
        sources: &[Source],
        path: &Path,
        repeats: Repeats,
        mut notices: Vec<String>,
    ) -> Result<Appended> {
        let mut revision = Revision::begin(path, || self.tell_of_waiting())?;
        let before = revision.view()?.table;
        self.add_segments(sources, &mut revision, &before, &[], repeats, &mut notices)?;
        tidy(self, &mut revision)?;
        let index = Index::new(revision.commit()?).with_budget(self.memory);
        let (rows, key) = (index.rows() - before.rows(), &index.manifest.settings.key);
        if rows > 0 && !key.is_empty() {
            notices.push(format!(
                "earlier appends replaced rows by the key {}, and without {} this one replaced none",
                excerpt(&key.join(",")),
                Term::Key
            ));
        }
        Ok(Appended { rows, index, notices })
    }

    /// Puts the rows of `sources` after those that `revision` had `before`. None may be NULL in
    /// the columns of `key`.
    pub(super) fn add_segments(
        &self,
        sources: &[Source],
        revision: &mut Revision,
        before: &Table,
        key: &[usize],
        repeats: Repeats,
        notices: &mut Vec<String>,
    ) -> Result<()> {
        let manifest = &mut revision.manifest;
        let (settings, context) = (self.amend(manifest.settings.clone()), self.context());
        let mut writer =
            Writer::new(&mut revision.files, &context, &settings, self.segment_rows).with_key(key);
        let Loaded { fields, conventions, origins } = load_more(
            sources,
            settings.read.clone(),
            &Stored { table: before, manifest, key },
            repeats,
            &context,
            &mut writer,
            notices,
        )?;
        writer.finish()?;

        manifest.set_fields(fields);
        manifest.settings.learn(BuildSettings { conventions, ..settings });
        add_origins(&mut manifest.origins, origins);
        manifest.segments.extend(revision.files.take());
        write_as_text(revision, before, &context)
    }
}
