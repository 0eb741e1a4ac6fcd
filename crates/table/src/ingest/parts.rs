//! Builds one index on many machines: each outlines some files, each then writes its files under the
//! joined outline, and one publishes all parts.

use std::path::Path;

use bitsift_store::{Draft, Snapshot};
use bitsift_value::{DataType, Error, Field, Result};
use serde::{Deserialize, Serialize};

use super::naming::{Headers, Names};
use super::writer::Writer;
use super::{Recipe, Taken, reading};
use crate::index::Manifest;
use crate::{Builder, Built, Index, Repeats, readers_of};

/// The columns of some files, each with its type unless it has only NULLs.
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
/// builder.build_part(&[a], &outline, &one)?;
/// builder.build_part(&[b], &outline, &two)?;
/// assert_eq!(builder.join_parts(&[one, two], whole)?.count("n < 2 AND word IS NULL")?, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outline(Vec<(String, Option<DataType>)>);

impl Outline {
    /// All their columns, each with the type that holds its values everywhere.
    pub fn join(outlines: impl IntoIterator<Item = Outline>) -> Outline {
        let (outlines, mut headers) = (Vec::from_iter(outlines), Headers::default());
        let numbers: Vec<usize> = outlines.iter().map(|it| headers.add(it.header())).collect();
        let Names { of_header, renamed } = headers.name(&[], None);
        let (mut all, mut places) = (Vec::new(), std::collections::HashMap::new());
        let names = numbers.into_iter().flat_map(|number| &of_header[number]);
        for ((_, own), name) in outlines.into_iter().flat_map(|outline| outline.0).zip(names) {
            let place = *places.entry(name).or_insert(all.len());
            all.extend(
                (place == all.len()).then(|| (renamed.get(name).unwrap_or(name).clone(), own)),
            );
            let known: &mut Option<DataType> = &mut all[place].1;
            *known = known
                .zip(own)
                .map(|(a, b)| a.widened(b).unwrap_or(a.text_like(b)))
                .or(*known)
                .or(own);
        }
        Outline(all)
    }

    /// The names as the files write them.
    fn header(&self) -> Vec<String> {
        self.0.iter().map(|(name, _)| name.clone()).collect()
    }
}

impl Builder<'_> {
    /// Reads `files` to find their columns and types.
    pub fn outline(&self, files: &[impl AsRef<Path>]) -> Result<Outline> {
        let (recipe, mut draft) =
            (self.amend(Recipe::default()), Draft::transient(std::env::temp_dir()));
        let sources = self.open_sources(files, &mut Vec::new())?;
        reading::outline(
            &sources,
            recipe.clone(),
            &mut Writer::new(&mut draft.files, self, &recipe),
        )
        .map(Outline)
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
        let mut headers = Headers::default();
        headers.add(outline.header());
        let Names { of_header, renamed } = headers.name(&[], None);
        let field = |((_, own), name): (&(String, Option<DataType>), &String)| Field {
            name: name.clone(),
            data_type: own.unwrap_or(DataType::Text),
        };
        let (table, given) = (super::table_name(files[0].as_ref()), self.amend(Recipe::default()));
        let mut manifest = Manifest {
            table,
            fields: outline.0.iter().zip(&of_header[0]).map(field).collect(),
            segments: Vec::new(),
            recipe: given.clone(),
            origins: Vec::new(),
        };
        // With no rows, a column of text would otherwise take any type.
        let mut recipe = Recipe { renamed: Some(renamed), ..given.clone() };
        let texts = manifest.fields.iter().filter(|it| it.data_type == DataType::Text);
        recipe.read.types.extend(texts.map(|it| (it.name.clone(), it.data_type)));
        let (empty, mut writer) = (
            Index::new(Snapshot::of_nameless(manifest.clone(), Vec::new())?),
            Writer::new(&mut draft.files, self, &recipe),
        );
        let Taken { fields, recipe, origins } = reading::read_more(
            &sources,
            &empty,
            recipe.clone(),
            Repeats::Force,
            &mut writer,
            &mut notices,
        )?;
        writer.finish()?;
        (manifest.fields, manifest.origins, manifest.recipe) =
            (fields, origins, Recipe { read: given.read, ..recipe });
        Ok(Built { index: Index::new(draft.publish(manifest, &|| {})?), notices })
    }

    /// Publishes at `path`, in one step, the rows of `parts`, whose files it moves within the file system.
    pub fn join_parts(&self, parts: &[impl AsRef<Path>], path: impl AsRef<Path>) -> Result<Index> {
        let (mut draft, mut whole) = (self.draft(parts, path.as_ref())?, None::<Manifest>);
        let mut origins = Vec::new();
        for part in parts.iter().map(AsRef::as_ref) {
            let mut manifest = Manifest::clone(&Index::open(part)?.manifest);
            manifest.segments.drain(..).try_for_each(|entry| draft.files.adopt(part, entry))?;
            match &mut whole {
                None => whole = Some(manifest),
                Some(whole) if whole.fields == manifest.fields => origins.extend(manifest.origins),
                Some(_) => {
                    return Err(Error::input(
                        part,
                        "its columns are not those that were agreed; has a file changed since?",
                    ));
                }
            }
        }
        let mut whole = whole.ok_or_else(|| Error::Option("there is no file to read".into()))?;
        super::remember(&mut whole.origins, origins);
        draft.publish(whole, &|| self.tell_of_waiting()).map(Index::new)
    }
}
