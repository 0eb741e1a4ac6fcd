//! Where a file is cut into stretches.

use std::io::Read;

use bitsift_io::PathContext;
use bitsift_value::Result;

use crate::share::Stretch;
use crate::signature::is_stored_compressed;
use crate::sources::{Format, Source};
use crate::text::{Chunks, find_encoding};
use crate::{Context, ReadOptions};

/// No guess is this near the end, so that the last stretch has all that a footer is looked for in.
const MARGIN: u64 = 16 << 10;
/// How far a row's start is looked for.
const WINDOW: u64 = 64 << 10;
const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

fn read(source: &Source, from: u64, length: u64) -> Result<Vec<u8>> {
    let (input, mut bytes) = (&source.input, Vec::new());
    input.stored(from)?.take(length).read_to_end(&mut bytes).at("read", input.name())?;
    Ok(bytes)
}

/// Whether its stored bytes are its text, so that reading can start anywhere.
pub(super) fn is_plain_text(source: &Source, options: &ReadOptions) -> Result<bool> {
    Ok(source.packed.is_none()
        && matches!(source.format, Format::Csv | Format::Json)
        && find_encoding(options)?.is_none()
        && !is_stored_compressed(&source.input)?
        && !matches!(read(source, 0, 2)?[..], [0xff, 0xfe] | [0xfe, 0xff]))
}

/// From where each starts, and the lines before that.
fn stretches(starts: &[(u64, u64)], size: u64) -> Vec<Stretch> {
    let ends = starts[1..].iter().map(|it| it.0).chain([size]);
    let stretch =
        |(&(start, before), end)| Stretch { range: start..end, before, is_last: end == size };
    starts.iter().zip(ends).map(stretch).collect()
}

/// Stretches of about `step` bytes that begin with lines; none if those are not found. A line may
/// begin inside quotes, so they hold only once each is known to end with a row.
pub(super) fn guess(source: &Source, step: u64) -> Result<Vec<Stretch>> {
    let (size, mut starts, mut from) = (source.input.size(), vec![(0, 0)], step);
    while from + MARGIN < size {
        let text = read(source, from, WINDOW)?;
        let ends_row = |&at: &usize| match source.format {
            Format::Json => {
                text.get(at + 1) == Some(&b'{') && text[..at].trim_ascii_end().ends_with(b"}")
            }
            // Blank lines count only if a row follows them, so they go with that.
            _ => {
                text[..at].iter().rfind(|&it| !b" \t\r".contains(it)).is_some_and(|&it| it != b'\n')
            }
        };
        let Some(at) = memchr::memchr_iter(b'\n', &text).find(ends_row) else {
            return Ok(Vec::new());
        };
        let start = from + at as u64 + 1;
        starts.extend((start + MARGIN < size).then_some((start, 0)));
        from = start + step;
    }
    Ok(stretches(&starts, size))
}

/// Stretches of about `step` bytes, found by following the rows from the file's start.
pub(super) fn scan(
    source: &Source,
    mut chunks: Chunks,
    step: u64,
    context: &Context,
) -> Result<Vec<Stretch>> {
    let mark = if read(source, 0, 3)? == UTF8_MARK { UTF8_MARK.len() } else { 0 };
    let (mut offset, mut starts) = ((mark + chunks.first_offset()) as u64, vec![(0, 0)]);
    let (mut due, mut can_cut) = (step, false);
    while let Some(chunk) = chunks.next()? {
        if can_cut {
            starts.push((offset, chunk.first_line - 1));
            due = offset + step;
        }
        offset += chunk.text.len() as u64;
        can_cut = offset >= due && chunks.ends_with_row(&chunk.text);
        context.check()?;
    }
    Ok(stretches(&starts, source.input.size()))
}
