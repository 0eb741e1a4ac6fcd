//! Finds out whether a file still holds the bytes that were read from it.

use std::collections::BTreeSet;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Past so many, as in a large Parquet file, any change of the file's stamp counts.
const MOST_READINGS: usize = 256;
/// The tick of a file system that keeps whole seconds; FAT's is the longest.
const COARSE_TICK: Duration = Duration::from_secs(2);
/// The others take their times from the kernel's clock, which ticks at least twice in this.
const FINE_TICK: Duration = Duration::from_millis(20);

/// The start, the end and the checksum of some bytes that were read.
type Reading = (u64, u64, u32);

#[derive(Debug)]
pub(crate) struct Watch {
    stamp: Stamp,
    /// Whether the file was so new that a change may not show in its stamp.
    is_fresh: bool,
    readings: Mutex<BTreeSet<Reading>>,
}

#[derive(Debug, PartialEq)]
struct Stamp {
    size: u64,
    modified: Option<SystemTime>,
    /// The inode and when it changed, which a copy that keeps times cannot set back.
    #[cfg(unix)]
    inode: (u64, i64, i64),
}

impl Stamp {
    fn of(metadata: &Metadata) -> Stamp {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        Stamp {
            size: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

/// Whether a change `now` could leave a file with the time `then`.
fn is_within_a_tick(then: SystemTime, now: SystemTime) -> bool {
    let is_fine = then.duration_since(UNIX_EPOCH).is_ok_and(|time| time.subsec_nanos() > 0);
    now.duration_since(then).unwrap_or_default() < if is_fine { FINE_TICK } else { COARSE_TICK }
}

impl Watch {
    pub fn new(metadata: &Metadata) -> Watch {
        let modified = metadata.modified().ok();
        let is_fresh = modified.is_none_or(|then| is_within_a_tick(then, SystemTime::now()));
        Watch { stamp: Stamp::of(metadata), is_fresh, readings: Mutex::default() }
    }

    pub fn record(&self, bytes: Range<u64>, checksum: u32) {
        let mut readings = self.readings();
        if readings.len() <= MOST_READINGS {
            readings.insert((bytes.start, bytes.end, checksum));
        }
    }

    /// Whether `file` has all that was read. It may have more.
    pub fn holds(&self, mut file: File) -> io::Result<bool> {
        let (now, readings) = (Stamp::of(&file.metadata()?), self.readings());
        if now == self.stamp && !self.is_fresh || readings.len() > MOST_READINGS {
            return Ok(now == self.stamp);
        } else if now.size < self.stamp.size {
            return Ok(false);
        }
        let mut buffer = vec![0; self.stamp.size.min(1 << 18) as usize];
        let (mut summed, mut sum) = (0..0, crc32fast::Hasher::new());
        // Readings from one start are in the order of their ends, and share a pass.
        for &(start, end, checksum) in readings.iter() {
            if start != summed.start {
                (summed, sum) = (start..start, crc32fast::Hasher::new());
                file.seek(SeekFrom::Start(start))?;
            }
            while summed.end < end {
                let wanted = (end - summed.end).min(buffer.len() as u64) as usize;
                let read @ 1.. = file.read(&mut buffer[..wanted])? else { return Ok(false) };
                sum.update(&buffer[..read]);
                summed.end += read as u64;
            }
            if sum.clone().finalize() != checksum {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn readings(&self) -> MutexGuard<'_, BTreeSet<Reading>> {
        self.readings.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_seconds_have_the_long_tick() {
        let at = |milliseconds| UNIX_EPOCH + Duration::from_millis(milliseconds);
        for (then, now, expected) in [
            (5000, 6999, true),
            (5000, 7000, false),
            (5001, 5020, true),
            (5001, 5021, false),
            (5001, 1000, true),
        ] {
            assert_eq!(is_within_a_tick(at(then), at(now)), expected, "{then} {now}");
        }
    }
}
