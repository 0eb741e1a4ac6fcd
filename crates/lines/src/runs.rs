//! Merges ordered sequences of records, from memory or from temporary files.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;

use crate::Result;
use crate::sink::{Record, Sink, write_run};
use crate::temporary::Temporary;

const BUFFER: usize = 32 << 10;

/// Records in order.
pub trait Cursor: Send {
    /// `None` at the end.
    fn current(&self) -> Option<Record<'_>>;
    fn advance(&mut self) -> Result<()>;
}

/// Writes the first `limit` of all the records, in order.
pub fn merge(cursors: &mut [impl Cursor], mut limit: u64, sink: &Sink) -> Result<()> {
    // A tournament: each node holds the winner of the two below it, as its rank and its cursor.
    const ENDED: (u64, usize) = (u64::MAX, usize::MAX);
    let leaves = cursors.len().next_power_of_two();
    let entry =
        |cursor: &dyn Cursor, at| cursor.current().map_or(ENDED, |record| (record.rank, at));
    let mut tree = vec![ENDED; 2 * leaves];
    (0..).zip(&*cursors).for_each(|(at, cursor)| tree[leaves + at] = entry(cursor, at));
    (1..leaves)
        .rev()
        .for_each(|node| tree[node] = winner(tree[2 * node], tree[2 * node + 1], cursors));

    sink.stream(|bytes, enough| {
        while bytes.len() < enough {
            let at = tree[1].1;
            let Some(record) = cursors.get(at).and_then(Cursor::current).filter(|_| limit > 0)
            else {
                return Ok(false);
            };
            sink.encoding.encode(record, bytes);
            limit -= 1;
            cursors[at].advance()?;
            let (mut node, mut best) =
                (leaves + at, cursors[at].current().map_or(ENDED, |record| (record.rank, at)));
            tree[node] = best;
            while node > 1 {
                best = winner(best, tree[node ^ 1], cursors);
                node /= 2;
                tree[node] = best;
            }
        }
        Ok(true)
    })
}

#[inline]
fn winner(a: (u64, usize), b: (u64, usize), cursors: &[impl Cursor]) -> (u64, usize) {
    if a.0 != b.0 {
        return std::hint::select_unpredictable(a.0 < b.0, a, b);
    }
    let key =
        |(_, at): (u64, usize)| cursors.get(at).and_then(Cursor::current).map(|record| record.key);
    if key(b).is_none_or(|other| key(a).is_some_and(|own| own <= other)) { a } else { b }
}

/// Merges the files that [`write_run`] made, none of whose keys is longer than `longest`, within `memory`.
pub fn merge_files(
    mut runs: Vec<File>,
    longest: usize,
    limit: u64,
    memory: usize,
    temporary: &Temporary,
    sink: &Sink,
) -> Result<()> {
    let merge_some = |runs: &mut dyn Iterator<Item = File>, sink: &Sink| {
        let readers = runs.map(|run| RunReader::open(run, temporary));
        merge(&mut readers.collect::<Result<Vec<_>>>()?, limit, sink)
    };
    // Each reader holds a whole record.
    let at_once = (memory / (BUFFER + 2 * longest)).max(2);
    while runs.len() > at_once {
        let merged = write_run(temporary, |run| merge_some(&mut runs.drain(..at_once), run))?;
        runs.push(merged);
    }
    merge_some(&mut runs.into_iter(), sink)
}

struct RunReader<'a> {
    file: File,
    temporary: &'a Temporary,
    buffer: Vec<u8>,
    unread: Range<usize>,
    /// The rank, the count and where the key is.
    current: Option<(u64, u64, Range<usize>)>,
}

impl<'a> RunReader<'a> {
    fn open(file: File, temporary: &'a Temporary) -> Result<Self> {
        let mut reader =
            RunReader { file, temporary, buffer: vec![0; BUFFER], unread: 0..0, current: None };
        reader.advance()?;
        Ok(reader)
    }

    #[inline]
    fn parse(&self) -> Option<(u64, u64, Range<usize>)> {
        let mut bytes = &self.buffer[self.unread.clone()];
        let Record { rank, count, key } = Record::decode(&mut bytes)?;
        let end = self.unread.end - bytes.len();
        Some((rank, count, end - key.len()..end))
    }

    /// Says whether there was more.
    #[cold]
    fn refill(&mut self) -> io::Result<bool> {
        self.buffer.copy_within(self.unread.clone(), 0);
        let kept = self.unread.len();
        self.buffer.resize(self.buffer.len().max(kept + kept / 2 + 1), 0);
        self.unread = 0..kept + self.file.read(&mut self.buffer[kept..])?;
        if self.unread.end == kept && kept > 0 {
            Err(io::ErrorKind::UnexpectedEof.into())
        } else {
            Ok(self.unread.end > kept)
        }
    }
}

impl Cursor for RunReader<'_> {
    #[inline]
    fn current(&self) -> Option<Record<'_>> {
        self.current.clone().map(|(rank, count, key)| Record {
            rank,
            count,
            key: &self.buffer[key],
        })
    }

    #[inline]
    fn advance(&mut self) -> Result<()> {
        loop {
            self.current = self.parse();
            if let Some((.., key)) = &self.current {
                self.unread.start = key.end;
                return Ok(());
            }
            let more = self.refill();
            if !self.temporary.check(more)? {
                return Ok(());
            }
        }
    }
}
