//! The files of a plan, which every task must find as the first one did.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use bitsift_io::remote::{Url, is_url};
use bitsift_io::{PathContext, stamp};
use bitsift_value::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::sources::{Format, Source, partition};
use crate::{Context, open_sources, open_urls};

/// So many of a file's last bytes tell a log that has grown from a longer file in its place.
const TAIL_BYTES: u64 = 4096;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PlannedFile {
    /// Absolute, or a URL.
    name: OsString,
    /// That of a URL is known once a task has downloaded it.
    pub stamp: Option<(u64, u64)>,
    local: Option<Local>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Local {
    /// From the folders that the user named, and not those above.
    partition: Vec<(String, Option<String>)>,
    tail: u64,
}

/// The hash of the last bytes before `end`.
fn tail(path: &Path, end: u64) -> Result<u64> {
    let (mut file, mut bytes) = (File::open(path).at("open", path)?, Vec::new());
    file.seek(SeekFrom::Start(end.saturating_sub(TAIL_BYTES))).at("read", path)?;
    file.take(end.min(TAIL_BYTES)).read_to_end(&mut bytes).at("read", path)?;
    Ok(bitsift_sketch::hash(&bytes))
}

impl PlannedFile {
    /// Its folders give it columns only if it `is_named` by the user.
    pub fn new(path: &Path, is_named: bool) -> Result<PlannedFile> {
        if is_url(path) {
            return Ok(PlannedFile { name: path.into(), stamp: None, local: None });
        }
        let found = if path == "-" { None } else { stamp(&path.metadata().at("open", path)?) };
        let Some((size, _)) = found else {
            return Err(Error::input(path, "workers cannot share a pipe; save it as a file"));
        };
        let partition = path.parent().filter(|_| is_named).map(partition).unwrap_or_default();
        Ok(PlannedFile {
            name: std::path::absolute(path).at("open", path)?.into(),
            stamp: found,
            local: Some(Local { partition, tail: tail(path, size)? }),
        })
    }

    pub fn name(&self) -> &Path {
        self.name.as_ref()
    }

    /// Unless it is at a URL.
    pub fn local_size(&self) -> Option<u64> {
        self.local.as_ref().and(self.stamp).map(|it| it.0)
    }

    pub fn changed(&self) -> Error {
        let name = bitsift_io::remote::without_secrets(self.name());
        bitsift_io::Error::Changed(name.to_path_buf()).into()
    }

    /// Of a text that has grown since the plan was made, only the earlier bytes are read.
    pub fn open(&self, temporary: &Path, context: &Context) -> Result<Vec<Source>> {
        let mut sources = match Url::parse(self.name()) {
            Some(url) => open_urls(&[url], &[], temporary, context, &mut Vec::new())?,
            None => open_sources(&[self.name()], temporary)?,
        };
        let source = sources.first_mut().ok_or_else(|| self.changed())?;
        if let Some((local, (size, _))) = self.local.as_ref().zip(self.stamp) {
            if tail(self.name(), size)? != local.tail {
                return Err(self.changed());
            }
            let is_text = matches!(source.format, Format::Csv | Format::Json);
            if is_text && source.packed.is_none() && source.input.size() > size {
                (source.input, source.stamp) = (source.input.up_to(size), self.stamp);
            }
            source.partition.clone_from(&local.partition);
        }
        match self.stamp.is_some() && source.stamp != self.stamp {
            true => Err(self.changed()),
            false => Ok(sources),
        }
    }
}
