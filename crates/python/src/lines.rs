//! The keys on the lines of files, and the exact jobs on them.

use std::io::Write;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use bitsift_io::lines::{KeyRule, LineFormat, LineReader, ReadLimits, check_comparable};
use bitsift_io::{AtomicFile, Readers};
use bitsift_lines::{Job, Keep, Options};
use bitsift_table::{ColumnKeys, readers_of};
use pyo3::prelude::*;

use crate::errors::{Result, failure};
use crate::waiting;

#[pyclass(frozen, module = "bitsift._native")]
pub struct Lines {
    paths: Vec<PathBuf>,
    options: Options,
    column: Option<ColumnKeys>,
    /// Those of reading the column, until they are told.
    notices: Arc<Mutex<Vec<String>>>,
}

#[pymethods]
impl Lines {
    /// `column` is its name, and the crate's `ReadOptions` as JSON.
    #[new]
    fn new(
        paths: Vec<PathBuf>,
        field: Option<usize>,
        delimiter: Option<&[u8]>,
        raw: bool,
        memory: Option<u64>,
        tmp: Option<PathBuf>,
        column: Option<(String, String)>,
    ) -> Result<Lines> {
        let notices = Arc::<Mutex<Vec<String>>>::default();
        let keys = |(name, read): (String, String)| {
            let notices = notices.clone();
            let keep =
                move |notice: &str| _ = notices.lock().map(|mut all| all.push(notice.into()));
            let (temporary, on_notice) = (tmp.clone(), Arc::new(keep));
            let is_alone = paths.len() < 2;
            let keys =
                ColumnKeys { is_alone, memory, temporary, on_notice, ..ColumnKeys::new(&name) };
            serde_json::from_str(&read).map(|read| ColumnKeys { read, ..keys })
        };
        let column = column.map(keys).transpose()?;
        let (rule, memory) = match (column.clone(), field) {
            (Some(column), _) => (KeyRule::column(column), memory.map(ColumnKeys::rest_of)),
            (None, Some(field)) => (KeyRule::field(field, delimiter), memory),
            (None, None) => (KeyRule::default(), memory),
        };
        let format = LineFormat { raw, zero: false };
        let options = Options { format, rule, memory, temporary: tmp, ..Options::default() };
        Ok(Lines { paths, options, column, notices })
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
        let mut options = self.options.clone();
        if let (Some(column), Job::Largest(_) | Job::Smallest(_)) = (self.column.clone(), job) {
            options.rule = KeyRule::column(ColumnKeys { is_typed: true, ..column });
        }
        let done = waiting::aside(py, || {
            let mut readers = Readers::of(&self.paths);
            readers
                .narrow(&readers_of(&Vec::from_iter(self.paths.iter().filter(|it| it.is_dir()))));
            let create = |path| AtomicFile::create(path, force, &readers, || {});
            let (mut text, mut file) = (Vec::new(), output.as_deref().map(create).transpose()?);
            let sink = file.as_mut().map_or(&mut text as &mut (dyn Write + Send), |file| file);
            let summary = job.run(&self.paths, &options, sink)?;
            file.map(AtomicFile::commit).transpose()?;
            Ok((text, summary.distinct, summary.skipped))
        })?;
        self.tell(py).map(|()| done)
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
        self.tell(py)
    }

    fn tell(&self, py: Python) -> Result<()> {
        let notices = self.notices.lock().map(|mut all| std::mem::take(&mut *all));
        py.import("bitsift._common")?.call_method1("tell", (notices.unwrap_or_default(),))?;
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
