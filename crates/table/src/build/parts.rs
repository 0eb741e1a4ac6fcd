//! Builds one index on many machines that share a file system. Each task that writes rows makes an
//! index of its own, whose segments are at last moved into one.

use std::path::{Path, PathBuf};

use bitsift_ingest::{Loaded, Plan, Sharing, Task, table_name};
use bitsift_io::{PathContext, Readers};
use bitsift_store::{Draft, MAX_SEGMENT_ROWS};
use bitsift_value::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{BuildSettings, Writer, data_files};
use crate::index::Manifest;
use crate::{Builder, Built, Index};

/// The name of a task's index in its folder.
const PART: &str = "index";

/// What a build in parts reads.
#[derive(Clone, Debug)]
pub enum PartSources {
    /// Files or folders, as for [`Builder::build`].
    Named(Vec<PathBuf>),
    /// Temporary files that hold one stream of rows between them. The index remembers it as it does a pipe.
    Spooled(Vec<PathBuf>),
}

/// A build in parts that is under way. It gives the index that [`Builder::build`] would, in other segments.
///
/// ```
/// use bitsift_table::{Builder, PartSources};
///
/// let folder = tempfile::tempdir()?;
/// let [a, b, path] = ["a.csv", "b.csv", "t.sift"].map(|it| folder.path().join(it));
/// std::fs::write(&a, "n\n1\n")?;
/// std::fs::write(&b, "n,word\n2.5,x\n")?;
/// let (builder, shared) = (Builder::default(), tempfile::tempdir_in(&folder)?);
/// let mut parts = builder.plan_parts(PartSources::Named(vec![a, b]), shared.path(), 2, None)?;
/// let mut reports = Vec::new();
/// while let tasks @ [_, ..] = &builder.next_parts(&mut parts, &reports)?[..] {
///     // Any machine can run these, with a builder like this one.
///     let run = tasks.iter().map(|task| builder.run_part(&task.bytes, shared.path()));
///     reports = run.collect::<Result<_, _>>()?;
/// }
/// assert_eq!(builder.join_parts(parts, path)?.index.count("n < 2 AND word IS NULL")?, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Parts {
    plan: Plan,
    named: Vec<PathBuf>,
    notices: Vec<String>,
}

/// A step of a build in parts. It can be run more than once, and only the report that is passed on counts.
#[derive(Clone, Debug)]
pub struct PartTask {
    /// What it does: `survey`, `scan` or `write`.
    pub stage: &'static str,
    /// What [`Builder::run_part`] takes.
    pub bytes: Vec<u8>,
}

fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(&(env!("CARGO_PKG_VERSION"), message))
        .map_err(|cause| Error::Option(format!("a task cannot be sent ({cause})")))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    match postcard::from_bytes::<(String, T)>(bytes) {
        Ok((version, message)) if version == env!("CARGO_PKG_VERSION") => Ok(message),
        _ => Err(Error::Option("all workers must have this version of bitsift".into())),
    }
}

impl Builder<'_> {
    /// Starts a build for so many `workers`. A task takes about `block_bytes` of the files at most, and
    /// by default what fills a segment. All work is kept in `folder`, which must be on the index's file
    /// system, and which the caller removes at the end.
    pub fn plan_parts(
        &self,
        sources: PartSources,
        folder: &Path,
        workers: usize,
        block_bytes: Option<u64>,
    ) -> Result<Parts> {
        let mut notices = Vec::new();
        let (files, named) = match sources {
            PartSources::Named(named) => (data_files(&named, &mut notices)?, named),
            PartSources::Spooled(files) => (files, Vec::new()),
        };
        let segment_rows = self.segment_rows.unwrap_or(usize::MAX).clamp(1, MAX_SEGMENT_ROWS);
        let sharing = Sharing { workers, block_bytes, segment_rows };
        let (options, temporary) = (self.part_settings().read, self.temporary_directory());
        let folders = [folder, &temporary];
        let plan =
            Plan::new(&files, !named.is_empty(), &options, sharing, folders, &self.context())?;
        Ok(Parts { plan, named, notices })
    }

    fn part_settings(&self) -> BuildSettings {
        self.amend(BuildSettings::default())
    }

    /// The tasks that can now run side by side, given the `reports` of the last ones in their order.
    /// There are none once the parts can be [joined](Self::join_parts).
    pub fn next_parts(&self, parts: &mut Parts, reports: &[Vec<u8>]) -> Result<Vec<PartTask>> {
        let reports = reports.iter().map(|it| decode(it)).collect::<Result<_>>()?;
        let tasks = parts.plan.next_tasks(reports, &self.context())?;
        tasks
            .into_iter()
            .map(|it| Ok(PartTask { stage: it.stage(), bytes: encode(&it)? }))
            .collect()
    }

    /// Runs a task of the build that has `folder`, and returns its report.
    pub fn run_part(&self, task: &[u8], folder: &Path) -> Result<Vec<u8>> {
        let (task, settings, context) =
            (decode::<Task>(task)?, self.part_settings(), self.context());
        let temporary = self.temporary_directory();
        let Some(fields) = task.fields() else {
            return encode(&task.examine(&settings.read, &temporary, &context)?);
        };
        let own = tempfile::tempdir_in(folder).at("create a folder in", folder)?.keep();
        let mut draft = Draft::create(&own.join(PART), false, &Readers::default(), &|| {})?;
        let mut writer = Writer::new(&mut draft.files, &context, &settings, self.segment_rows);
        let report = task.write(&settings.read, &temporary, &context, &mut writer, &own)?;
        writer.finish()?;
        let (table, segments, origins) = (PART.into(), Vec::new(), Vec::new());
        draft.publish(Manifest { table, fields, segments, settings, origins }, &|| {})?;
        encode(&report)
    }

    /// Publishes the index at `path`, in one step. It is no more readable than the files that were named.
    pub fn join_parts(&self, parts: Parts, path: impl AsRef<Path>) -> Result<Built> {
        let Parts { plan, named, mut notices } = parts;
        let (Loaded { fields, conventions, origins }, folders) =
            plan.finish(&self.context(), &mut notices)?;
        let mut draft = self.draft(&named, path.as_ref())?;
        for part in folders.iter().map(|it| it.join(PART)) {
            let segments = Index::open(&part)?.manifest.segments.clone();
            segments.into_iter().try_for_each(|entry| draft.files.adopt(&part, entry))?;
        }
        let table = named.first().map_or("t".into(), |it| table_name(it));
        let settings = BuildSettings { conventions, ..self.part_settings() };
        let manifest = Manifest { table, fields, segments: Vec::new(), settings, origins };
        let index = draft.publish(manifest, &|| self.tell_of_waiting()).map(Index::new)?;
        Ok(Built { index: index.with_budget(self.memory), notices })
    }
}
