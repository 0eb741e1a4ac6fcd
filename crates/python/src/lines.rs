//! The keys on the lines of files, and the exact jobs on them.

use std::io::Write;
use std::path::PathBuf;

use bitsift_io::lines::{KeyRule, LineFormat, LineReader, ReadLimits, check_comparable};
use bitsift_io::{AtomicFile, Readers};
use bitsift_lines::{Job, Keep, Options};
use pyo3::prelude::*;

use crate::errors::{Result, failure};
use crate::waiting;

#[pyclass(frozen, module = "bitsift._native")]
pub struct Lines {
    paths: Vec<PathBuf>,
    options: Options,
}

#[pymethods]
impl Lines {
    #[new]
    fn new(
        paths: Vec<PathBuf>,
        field: Option<usize>,
        delimiter: Option<&[u8]>,
        raw: bool,
        memory: Option<u64>,
        tmp: Option<PathBuf>,
    ) -> Lines {
        let rule = field.map_or_else(KeyRule::default, |field| KeyRule::field(field, delimiter));
        let format = LineFormat { raw, zero: false };
        Lines {
            paths,
            options: Options { format, rule, memory, temporary: tmp, ..Options::default() },
        }
    }

    /// What the job prints, unless that goes to `output`; its number of distinct keys; and the lines that it skipped.
    fn run(
        &self,
        py: Python,
        job: &str,
        k: u64,
        output: Option<PathBuf>,
        force: bool,
    ) -> Result<(Vec<u8>, u64, u64)> {
        let uniq = |counts, keep| Job::Uniq { counts, keep };
        let job = match job {
            "all" => uniq(false, Keep::All),
            "once" => uniq(false, Keep::Once),
            "repeated" => uniq(false, Keep::Repeated),
            "counts" => uniq(true, Keep::All),
            "distinct" => Job::Distinct,
            "top" => Job::Top(k),
            "largest" => Job::Largest(k),
            "smallest" => Job::Smallest(k),
            "intersect" => Job::Intersect,
            "diff" => Job::Diff,
            _ => return Err(failure(format!("there is no job {job}"))),
        };
        waiting::aside(py, || {
            let create = |path| AtomicFile::create(path, force, &Readers::of(&self.paths), || {});
            let (mut text, mut file) = (Vec::new(), output.as_deref().map(create).transpose()?);
            let sink = file.as_mut().map_or(&mut text as &mut (dyn Write + Send), |file| file);
            let summary = job.run(&self.paths, &self.options, sink)?;
            file.map(AtomicFile::commit).transpose()?;
            Ok((text, summary.distinct, summary.skipped))
        })
    }

    /// For files that are each read apart, the check that reading them together makes.
    fn check_comparable(&self, py: Python) -> Result<()> {
        let Options { format, rule, .. } = &self.options;
        waiting::alone(py, || Ok(check_comparable(&self.paths, *format, rule)?))
    }
}

impl Lines {
    pub fn for_each(&self, py: Python, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let Options { format, rule, .. } = &self.options;
        let mut reader = LineReader::for_keys(&self.paths, *format, ReadLimits::default(), rule);
        while let Some(wave) = reader.next_wave()? {
            wave.iter()
                .flat_map(|chunk| chunk.lines())
                .filter_map(|line| rule.key(line))
                .try_for_each(&mut visit)?;
            py.check_signals()?;
        }
        Ok(())
    }
}

/// The file appears whole or not at all.
#[pyfunction]
pub fn write_file(py: Python, path: PathBuf, content: &[u8], force: bool) -> Result<()> {
    waiting::alone(py, || {
        let mut file = AtomicFile::create(&path, force, &Readers::default(), || {})?;
        file.write_all(content)?;
        Ok(file.commit()?)
    })
}
