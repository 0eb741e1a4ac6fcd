//! A log's last line may still be being written. Once half of it is stored, the log cannot be resumed.

use std::io::Read;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bitsift_io::PathContext;
use bitsift_io::remote::is_url;
use bitsift_value::Result;

use super::origins::{Origin, latest_by_path};
use super::signature::is_stored_compressed;
use super::sources::{Format, Source, ending};

/// A file that has not changed for so long is finished.
const QUIET: Duration = Duration::from_secs(60);
const LONGEST_LINE: u64 = 1 << 20;

/// Ends each of `sources` before its unfinished line, if it has one.
pub(super) fn leave_unfinished_lines(
    sources: &mut [Source],
    taken: &[Origin],
    notices: &mut Vec<String>,
) -> Result<()> {
    let latest = latest_by_path(taken);
    for source in sources {
        let (Some(path), Some((_, time))) = (source.path.as_deref(), source.stamp) else {
            continue;
        };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        if !is_url(path.as_ref())
            && now.abs_diff(Duration::from_nanos(time)) < QUIET
            && let Some(start) = unfinished_line(source, latest.get(path).copied())?
        {
            (source.input, source.stamp) = (source.input.up_to(start), Some((start, time)));
            notices.push(format!(
                "{}: its last line has no end yet, and is left for the next run",
                source.input.name().display()
            ));
        }
    }
    Ok(())
}

/// Where that line starts. `earlier` is what was last taken from the same path.
fn unfinished_line(source: &Source, earlier: Option<&Origin>) -> Result<Option<u64>> {
    let (input, size) = (&source.input, source.input.size());
    let has_lines = source.packed.is_none() && matches!(source.format, Format::Csv | Format::Json);
    if !has_lines || is_stored_compressed(input)? {
        return Ok(None);
    }
    let (from, mut tail) = (size.saturating_sub(LONGEST_LINE), Vec::new());
    input.stored(from)?.read_to_end(&mut tail).at("read", input.name())?;
    let start = tail.iter().rposition(|it| b"\r\n".contains(it)).map(|end| end + 1);
    let Some(start) = start.or((from == 0).then_some(0)) else { return Ok(None) };
    let (line, start) = (tail[start..].trim_ascii(), from + start as u64);
    // In UTF-16, a line's end is not one byte.
    if line.is_empty() || tail.contains(&0) {
        return Ok(None);
    }
    // Many a finished export lacks the last line end, and may never be read again.
    let is_log = ending(input.name()).is_some_and(|it| it == "log");
    let is_unfinished = match (source.format, earlier) {
        (Format::Json, _) => !line.ends_with(b"}") && !line.ends_with(b"]"),
        (_, None) => is_log,
        (_, Some(Origin { tail: None, .. })) => true,
        (_, Some(Origin { stamp, .. })) => {
            is_log && stamp.is_none_or(|(taken, _)| !(start + 1..=size).contains(&taken))
        }
    };
    Ok(is_unfinished.then_some(start))
}
