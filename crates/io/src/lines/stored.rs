//! Tells bitmaps, other saved structures and binary tables from text, by their first bytes. Each test
//! needs bytes that no text has, so a line that merely starts like a signature stays a line.

use std::io::{self, Cursor, ErrorKind, Read};

use bitsift_bitmap::{Roaring64View, RoaringView};
use bitsift_envelope::formats::{self, BITMAP, INDEX};

use super::LineFormat;
use super::members::Members;
use crate::compression::GZIP;
use crate::{BitmapFormat, Term};

/// Every signature but tar's is within so many bytes.
const SIGNATURE: usize = 16;
const TAR_MARK: std::ops::Range<usize> = 257..265;
/// Room for Roaring's largest header and its largest container.
const LOOKAHEAD: usize = 800 << 10;

pub(super) const PART_OF_AN_INDEX: &str =
    "it is part of an index, and has no lines; `bitsift query` prints the rows";

pub(super) type Stream = Box<dyn Read + Send>;

/// The refusal of a table of this `kind`.
pub(super) fn a_table(kind: &str) -> String {
    format!("it is {kind}, and has no lines; {} reads one of its columns", Term::Column)
}

/// The format of `stream` if it is a bitmap, and the whole stream again. Other stored data is an
/// error. `has_paused` says whether a live pipe has nothing more for now.
pub(super) fn recognise(
    mut stream: Stream,
    lines: LineFormat,
    has_paused: &dyn Fn() -> bool,
) -> io::Result<(Option<BitmapFormat>, Stream)> {
    let mut head = Vec::new();
    let is_live_line = |head: &[u8]| head.contains(&lines.line_end()) && has_paused();
    let mut has_ended = read_ahead(&mut stream, &mut head, SIGNATURE, is_live_line)?;
    let mut found = signed(&head, lines.zero).map_err(io::Error::other)?;
    if found.is_none() {
        let is_text = |head: &[u8]| head.contains(&b'\n') || is_live_line(head);
        has_ended = has_ended || read_ahead(&mut stream, &mut head, TAR_MARK.end, is_text)?;
        if matches!(head.get(TAR_MARK), Some(b"ustar\x0000" | b"ustar  \0")) {
            return Err(io::Error::other("it is a tar archive; `tar -xOf` pipes its files"));
        }
    }
    let candidates = portable_formats(&head);
    if found.is_none() && !candidates.is_empty() {
        let is_live_text = |head: &[u8]| !head.contains(&0) && is_live_line(head);
        has_ended = has_ended || read_ahead(&mut stream, &mut head, LOOKAHEAD, is_live_text)?;
        let is_sound = |&format: &BitmapFormat| starts_soundly(&head, has_ended, format);
        // Eight NULs are an empty bitmap, unless NUL ends a line.
        let are_blank_lines = lines.zero && head == [0; 8];
        let is_binary = !lines.zero
            && !head.starts_with(GZIP)
            && head.iter().take(SIGNATURE).any(|&it| it == 0);
        let damaged = candidates.first().copied().filter(|_| is_binary);
        found = candidates.into_iter().find(is_sound).filter(|_| !are_blank_lines).or(damaged);
    }
    // A terminal would wait again after the end of its input.
    let rest = if has_ended { Box::new(io::empty()) } else { stream };
    Ok((found, Box::new(Cursor::new(head).chain(rest))))
}

/// Reads until `head` has `length` bytes or `is_enough`, and says whether the stream has ended.
fn read_ahead(
    stream: &mut Stream,
    head: &mut Vec<u8>,
    length: usize,
    is_enough: impl Fn(&[u8]) -> bool,
) -> io::Result<bool> {
    let mut piece = [0; 16 << 10];
    while head.len() < length && !is_enough(head) {
        match stream.read(&mut piece) {
            Ok(0) => return Ok(true),
            Ok(read) => head.extend_from_slice(&piece[..read]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(false)
}

/// What has a signature of its own: a native bitmap, or else why it cannot be read.
fn signed(head: &[u8], zero: bool) -> Result<Option<BitmapFormat>, String> {
    let saved =
        |kind: &str| format!("it is a saved {kind}, and only a bitmap can be read as lines");
    let is_parquet_filter = |rest: &[u8]| {
        (1..=5).any(|at| rest.get(at..).is_some_and(|it| it.starts_with(b"\x1c\x1c\0\0\x1c\x1c")))
    };
    match head {
        [_, _, _, _, _, _, _, _, _, _, _, _, version @ 1..=8, 0, 0, 0, ..]
            if bitsift_envelope::is_sealed(head) =>
        {
            let found = u32::from(*version);
            match formats::ALL.iter().find(|format| format.recognises(head)) {
                Some(&BITMAP) if found <= BITMAP.version => Ok(Some(BitmapFormat::Native)),
                Some(&BITMAP) => {
                    Err(format!("it {}", bitsift_envelope::Error::Newer { known: BITMAP, found }))
                }
                Some(&INDEX) => Err(PART_OF_AN_INDEX.into()),
                Some(other) => Err(saved(&format!("structure of the kind {}", other.name))),
                None => Err(saved("structure")),
            }
        }
        // Thrift's mark of a first field, or the length of an encrypted one.
        [b'P', b'A', b'R', b'1', 0x15, ..] => Err(a_table("a Parquet file")),
        [b'P', b'A', b'R', b'1' | b'E', _, _, ..=8, 0, ..] if !zero => {
            Err(a_table("a Parquet file"))
        }
        [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0, ..] => Err(a_table("an Arrow file")),
        // The mark of a message, its length, and the start of its table.
        [255, 255, 255, 255, _, _, _, 0, 4..=32, 0, 0, 0, ..] => Err(a_table("an Arrow stream")),
        [b'H', b'Y', b'L', b'L', 0 | 1, 0, 0, 0, ..] => Err(saved("Redis HyperLogLog")),
        [0x15, rest @ ..] if is_parquet_filter(rest) => Err(saved("Parquet Bloom filter")),
        _ => Ok(None),
    }
}

/// The portable formats that could start so. A count of upper halves can look like a cookie.
fn portable_formats(head: &[u8]) -> Vec<BitmapFormat> {
    let formats = [
        (Roaring64View::recognises(head), BitmapFormat::Roaring64),
        (RoaringView::recognises(head), BitmapFormat::Roaring),
    ];
    formats.into_iter().filter_map(|(fits, format)| fits.then_some(format)).collect()
}

/// Whether `head` is a sound bitmap or, if more follows, has a sound header and first container.
fn starts_soundly(head: &[u8], is_whole: bool, format: BitmapFormat) -> bool {
    let check = |mut members: Members<&[u8]>| {
        while members.advance()? && is_whole {}
        Ok(())
    };
    Members::open(head, format, b'\n').and_then(check).is_ok()
}
