use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use super::notation::NotationCheck;
use super::quoting::QuoteCheck;
use super::source::{Source, check_named};
use super::{Chunk, KeyColumn, KeyRule};
use crate::{Error, PathContext, Result};

/// How long lines that have arrived wait for more, in a chunk and again in a wave.
const PATIENCE: Duration = Duration::from_millis(20);

/// What ends a line. By default LF or CRLF does, and a byte-order mark is obeyed and dropped.
#[derive(Clone, Copy, Debug, Default)]
pub struct LineFormat {
    /// NUL ends a line, and nothing else. A byte-order mark is not looked for.
    pub zero: bool,
    /// A CR before LF, a byte-order mark and quotes are bytes like any others.
    pub raw: bool,
}

impl LineFormat {
    /// The byte that ends a line.
    pub fn line_end(self) -> u8 {
        if self.zero { 0 } else { b'\n' }
    }
}

/// The memory that a [`LineReader`] takes: about twice a wave, and twice the longest line.
#[derive(Clone, Copy, Debug)]
pub struct ReadLimits {
    /// The usual size of a chunk.
    pub chunk_bytes: usize,
    /// The most chunks in a wave.
    pub wave_chunks: usize,
    /// A longer line is an error.
    pub longest_line: usize,
}

impl Default for ReadLimits {
    fn default() -> Self {
        ReadLimits { chunk_bytes: 512 << 10, wave_chunks: 16, longest_line: 256 << 20 }
    }
}

/// Reads inputs one after another, on a thread of its own. Compression is undone. The lines
/// of a saved bitmap are its members, and other saved structures, indexes and Parquet are refused.
///
/// See the [module](super) for an example.
pub struct LineReader {
    chunks: Receiver<Result<Chunk>>,
    spent: Sender<Vec<u8>>,
    thread: Option<JoinHandle<()>>,
    limits: ReadLimits,
    wave: Vec<Chunk>,
    /// Kept until the lines before it have been handed out.
    error: Option<Error>,
}

impl LineReader {
    /// Starts on `paths`, where `-` or none at all is standard input.
    pub fn open(paths: &[impl AsRef<Path>], format: LineFormat) -> LineReader {
        Self::with_limits(paths, format, ReadLimits::default())
    }

    /// The same, in other amounts of memory.
    pub fn with_limits(
        paths: &[impl AsRef<Path>],
        format: LineFormat,
        limits: ReadLimits,
    ) -> LineReader {
        Self::for_keys(paths, format, limits, &KeyRule::default())
    }

    /// The same, for keys that `rule` picks. Unless the format is raw, it is an error if CSV's
    /// quoting would give a line another key. It always is if one input has IPv4 addresses, and
    /// another is a bitmap that does not say whether it has.
    pub fn for_keys(
        paths: &[impl AsRef<Path>],
        format: LineFormat,
        limits: ReadLimits,
        rule: &KeyRule,
    ) -> LineReader {
        let (quotes, column) = (QuoteCheck::new(rule, format), rule.column.clone());
        // A CR at the end of a value is part of it.
        let format = LineFormat { raw: format.raw || column.is_some(), ..format };
        let notations = (paths.len() > 1).then(|| NotationCheck::new(rule));
        let mut paths: Vec<PathBuf> = paths.iter().map(|path| path.as_ref().into()).collect();
        if paths.is_empty() {
            paths.push("-".into());
        }
        let ((sender, chunks), (spent, buffers)) = (channel(), channel());
        let first = paths[0].clone();
        // It is joined only after its end, for it may be waiting on a pipe when the work is already over.
        let thread = std::thread::Builder::new().spawn(move || {
            let mut cutter =
                Cutter { format, column, limits, quotes, notations, sender, buffers, lent: 0 };
            // A mistyped name should not come to light only after hours on the inputs before it.
            let mut named = paths.iter().filter(|path| *path != Path::new("-"));
            let found = named.try_for_each(|path| check_named(path, cutter.column.is_some()));
            let read = found.map_err(Some).and_then(|()| {
                paths.iter().enumerate().try_for_each(|(at, path)| cutter.cut(at, path))
            });
            if let Err(Some(error)) = read {
                let _ = cutter.sender.send(Err(error));
            }
        });
        let (thread, error) = match thread.at("read", &first) {
            Ok(thread) => (Some(thread), None),
            Err(error) => (None, Some(error)),
        };
        LineReader { chunks, spent, thread, limits, wave: Vec::new(), error }
    }

    /// The next chunks, in order; `None` at the end. On a live pipe they are what has arrived.
    pub fn next_wave(&mut self) -> Result<Option<&[Chunk]>> {
        crate::check_interrupt()?;
        self.wave.drain(..).for_each(|chunk| _ = self.spent.send(chunk.buffer));
        let (mut deadline, mut bytes) = (None, 0);
        while self.error.is_none()
            && self.wave.len() < self.limits.wave_chunks
            && bytes < self.limits.wave_chunks * self.limits.chunk_bytes
        {
            let next = match deadline {
                None => match self.chunks.recv_timeout(5 * PATIENCE) {
                    Err(RecvTimeoutError::Timeout) => {
                        crate::check_interrupt()?;
                        continue;
                    }
                    received => received.ok(),
                },
                Some(deadline) => self.chunks.recv_timeout(deadline - Instant::now()).ok(),
            };
            deadline.get_or_insert_with(|| Instant::now() + PATIENCE);
            match next {
                None => break,
                Some(Err(error)) => self.error = Some(error),
                Some(Ok(chunk)) => {
                    bytes += chunk.buffer.len();
                    self.wave.push(chunk);
                }
            }
        }
        if !self.wave.is_empty() {
            return Ok(Some(&self.wave));
        }
        // A thread that died must not pass for the end of the input.
        if let Some(Err(panic)) = self.thread.take().map(JoinHandle::join) {
            std::panic::resume_unwind(panic);
        }
        self.error.take().map_or(Ok(None), Err)
    }
}

/// The reading thread.
struct Cutter {
    format: LineFormat,
    column: Option<Arc<dyn KeyColumn>>,
    limits: ReadLimits,
    quotes: Option<QuoteCheck>,
    notations: Option<NotationCheck>,
    sender: Sender<Result<Chunk>>,
    buffers: Receiver<Vec<u8>>,
    /// The size of the buffers that have not come back.
    lent: usize,
}

impl Cutter {
    /// Sends the chunks of one input. The error is `None` if nobody wants them any more.
    fn cut(&mut self, input: usize, path: &Path) -> std::result::Result<(), Option<Error>> {
        let line_end = self.format.line_end();
        let mut source = match self.column.clone() {
            Some(column) => Source::of_column(column, path, line_end)?,
            None => Source::open(path, self.format)?,
        };
        let (mut buffer, mut filled, mut first_line) = (vec![0; self.limits.chunk_bytes], 0, 1);
        // Where the last whole line ends, and when the first one came.
        let (mut whole, mut since) = (0, Instant::now());
        let mut quotes = self.quotes.clone();
        loop {
            if filled == buffer.len() {
                buffer.resize((filled + filled / 2 + 1).min(self.limits.longest_line + 2), 0);
            }
            let room = (buffer.len() - filled).min(self.limits.chunk_bytes);
            let read = match source.bytes.read(&mut buffer[filled..filled + room]) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => match error.downcast::<Error>() {
                    Ok(own) => return Err(Some(own)),
                    Err(other) => Err(other).at("read", &source.name)?,
                },
                Ok(read) => read,
            };
            if read == 0 && whole == 0 && first_line == 1 {
                self.check_sole_line(&buffer[..filled]).at("read", &source.name)?;
            }
            let mut added = filled..filled + read;
            if read == 0 && filled > whole && room > 0 {
                buffer[filled] = line_end;
                added.end += 1;
            }
            if let Some(last) = memchr::memrchr(line_end, &buffer[added.clone()]) {
                since = if whole == 0 { Instant::now() } else { since };
                whole = added.start + last + 1;
            }
            filled = added.end;
            if whole == 0 && filled > self.limits.longest_line + 1 {
                if first_line == 1 {
                    self.check_sole_line(&buffer[..filled]).at("read", &source.name)?;
                }
                let (path, limit) = (source.name.to_path_buf(), self.limits.longest_line);
                return Err(Some(Error::LongLine { path, line: first_line, limit }));
            }
            let is_due = || {
                read == 0
                    || filled >= self.limits.chunk_bytes
                    || !source.is_ready(PATIENCE.saturating_sub(since.elapsed()))
            };
            if whole > 0 && is_due() {
                let rest = buffer[whole..filled].to_vec();
                self.lent += buffer.len();
                let line_count = memchr::memchr_iter(line_end, &buffer[..whole]).count();
                let name = source.name.clone();
                let chunk = Chunk {
                    buffer,
                    length: whole,
                    format: self.format,
                    is_untyped: source.is_untyped,
                    name,
                    input,
                    first_line,
                    line_count,
                };
                quotes.iter_mut().try_for_each(|quotes| quotes.check(&chunk))?;
                self.notations.iter_mut().try_for_each(|notations| notations.check(&chunk))?;
                self.sender.send(Ok(chunk)).map_err(|_| None)?;
                buffer = self.next_buffer().ok_or(None)?;
                buffer[..rest.len()].copy_from_slice(&rest);
                (filled, whole, first_line) = (filled - whole, 0, first_line + line_count as u64);
            }
            if read == 0 {
                return Ok(());
            }
        }
    }

    /// Fails if `text`, which has no LF, is several lines that end with CR.
    fn check_sole_line(&self, text: &[u8]) -> std::io::Result<()> {
        let is_text = !(self.format.raw || self.format.zero || self.column.is_some());
        if is_text && text.strip_suffix(b"\r").unwrap_or(text).contains(&b'\r') {
            return Err(std::io::Error::other(format!(
                "its lines end with CR alone; pipe it through tr '\\r' '\\n', or pass {} to read it as one line",
                crate::Term::Raw
            )));
        }
        Ok(())
    }

    /// Waits while two waves are out, which bounds the memory however long lines are.
    fn next_buffer(&mut self) -> Option<Vec<u8>> {
        let ReadLimits { chunk_bytes, wave_chunks, .. } = self.limits;
        loop {
            let must_wait = self.lent >= 2 * wave_chunks * chunk_bytes;
            let back = if must_wait {
                Some(self.buffers.recv().ok()?)
            } else {
                self.buffers.try_recv().ok()
            };
            let Some(buffer) = back else { return Some(vec![0; chunk_bytes]) };
            self.lent -= buffer.len();
            if buffer.len() == chunk_bytes {
                return Some(buffer);
            }
        }
    }
}
