//! Builds one index on many machines: each outlines some files, each then writes its files under the
//! joined outline, and one publishes all parts.

use std::path::Path;

use bitsift_ingest::{Loaded, Outline, Repeats, add_origins, load_more, table_name};
use bitsift_store::{Draft, Table};
use bitsift_value::{DataType, Error, Result};

use super::{BuildSettings, Stored, Writer, readers_of};
use crate::index::Manifest;
use crate::{Builder, Built, Index};

impl Builder<'_> {
    /// Reads `files` to find their columns and types.
    ///
    /// ```
    /// use bitsift_table::{Builder, Outline};
    ///
    /// let folder = tempfile::tempdir()?;
    /// let [a, b, one, two, whole] = ["a.csv", "b.csv", "1", "2", "t.sift"].map(|it| folder.path().join(it));
    /// std::fs::write(&a, "n\n1\n")?;
    /// std::fs::write(&b, "n,word\n2.5,x\n")?;
    /// let builder = Builder::default();
    /// let outline = Outline::join([builder.outline(&[&a])?, builder.outline(&[&b])?]);
    /// builder.build_part(&[&a], &outline, &one)?;
    /// builder.build_part(&[&b], &outline, &two)?;
    /// assert_eq!(builder.join_parts(&[a, b], &[one, two], whole)?.count("n < 2 AND word IS NULL")?, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn outline(&self, files: &[impl AsRef<Path>]) -> Result<Outline> {
        let sources = self.open_sources(files, &mut Vec::new())?;
        Outline::of(&sources, self.amend(BuildSettings::default()).read, &self.context())
    }

    /// Builds at `path` an index of `files` that has the columns of `outline`, in place of any that is there.
    pub fn build_part(
        &self,
        files: &[impl AsRef<Path>],
        outline: &Outline,
        path: impl AsRef<Path>,
    ) -> Result<Built> {
        let (mut draft, mut notices) =
            (Draft::create(path.as_ref(), true, &readers_of(files), &|| {})?, Vec::new());
        let sources = self.open_sources(files, &mut notices)?;
        let (fields, conventions) = outline.named();
        let settings = self.amend(BuildSettings { conventions, ..Default::default() });
        // With no rows, a column of text would otherwise take any type.
        let mut options = settings.read.clone();
        let texts = fields.iter().filter(|it| it.data_type == DataType::Text);
        options.types.extend(texts.map(|it| (it.name.clone(), it.data_type)));

        let empty = Table { fields: fields[..].into(), segments: [].into() };
        let table = table_name(files[0].as_ref());
        let mut manifest =
            Manifest { table, fields, segments: Vec::new(), settings, origins: Vec::new() };
        let context = self.context();
        let mut writer =
            Writer::new(&mut draft.files, &context, &manifest.settings, self.segment_rows);
        let stored = Stored { table: &empty, manifest: &manifest, key: &[] };
        let Loaded { fields, conventions, origins } = load_more(
            &sources,
            options,
            &stored,
            Repeats::Force,
            &context,
            &mut writer,
            &mut notices,
        )?;
        writer.finish()?;
        (manifest.fields, manifest.origins, manifest.settings.conventions) =
            (fields, origins, conventions);
        Ok(Built { index: Index::new(draft.publish(manifest, &|| {})?), notices })
    }

    /// Publishes at `path`, in one step, the rows of `parts`, whose files it moves within the file system.
    /// The index is no more readable than they are, or than `sources`, the paths that the user named.
    pub fn join_parts<P: AsRef<Path>>(
        &self,
        sources: &[P],
        parts: &[P],
        path: impl AsRef<Path>,
    ) -> Result<Index> {
        let limits = Vec::from_iter(sources.iter().chain(parts));
        let (mut draft, mut whole) = (self.draft(&limits, path.as_ref())?, None::<Manifest>);
        let mut origins = Vec::new();
        for part in parts.iter().map(AsRef::as_ref) {
            let mut manifest = Manifest::clone(&Index::open(part)?.manifest);
            manifest.segments.drain(..).try_for_each(|entry| draft.files.adopt(part, entry))?;
            match &mut whole {
                None => whole = Some(manifest),
                Some(whole) if whole.fields == manifest.fields => {
                    whole.settings.conventions.join(manifest.settings.conventions);
                    origins.extend(manifest.origins)
                }
                Some(_) => {
                    return Err(Error::input(
                        part,
                        "its columns are not those that were agreed; has a file changed since?",
                    ));
                }
            }
        }
        let mut whole = whole.ok_or_else(|| Error::Option("there is no file to read".into()))?;
        add_origins(&mut whole.origins, origins);
        draft.publish(whole, &|| self.tell_of_waiting()).map(Index::new)
    }
}
