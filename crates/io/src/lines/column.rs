//! The values of a table's column as lines. Reading tables is left to another crate.

use std::fmt::Debug;
use std::io::{self, PipeReader, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::thread::JoinHandle;

use crate::Error;
use crate::error::ColumnError;

/// Reads one column of any table, for [`KeyRule::column`](super::KeyRule::column).
pub trait KeyColumn: Debug + Send + Sync {
    /// Its name.
    fn name(&self) -> &str;

    /// Writes its values in `table`, each with `line_end` after it, which none may hold. This runs on
    /// a thread of its own, while the threads of rayon's pool may be waiting for it.
    fn write(
        &self,
        table: &Path,
        line_end: u8,
        output: &mut (dyn Write + Send),
    ) -> Result<(), ColumnError>;
}

pub(super) struct ColumnLines {
    pipe: PipeReader,
    /// It ends at its next write once the pipe is dropped.
    writer: Option<JoinHandle<Result<(), ColumnError>>>,
}

impl ColumnLines {
    pub fn start(column: Arc<dyn KeyColumn>, table: &Path, line_end: u8) -> io::Result<Self> {
        let ((pipe, mut output), table) = (io::pipe()?, table.to_owned());
        let write = move || column.write(&table, line_end, &mut output);
        Ok(ColumnLines { pipe, writer: Some(std::thread::Builder::new().spawn(write)?) })
    }
}

impl Read for ColumnLines {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.pipe.read(buffer)?;
        if let Some(writer) = self.writer.take_if(|_| read == 0 && !buffer.is_empty()) {
            let written = writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            written.map_err(|cause| io::Error::other(Error::Column(cause)))?;
        }
        Ok(read)
    }
}
