//! The lines of the one file in a zip archive.

use std::io;
use std::path::Path;

use super::excerpt;
use super::stored::Stream;
use crate::compression::{decompress, peek};
use crate::{Archive, Input, Member, PathContext, Result, Spool, Term, archive};

/// The file in `bytes` if they are a zip archive, and else `bytes`. If they are all that the file
/// at `name` holds, it `is_plain_file`.
pub(super) fn unzip(bytes: Stream, name: &Path, is_plain_file: bool) -> Result<Stream> {
    let (signature, bytes) = peek(bytes, &archive::SIGNATURES).at("read", name)?;
    if signature.is_none() {
        return Ok(Box::new(bytes));
    }
    // The list of files is at the end.
    let temporary = std::env::temp_dir();
    let input = match is_plain_file {
        true => Input::open(name, &temporary)?,
        false => Spool::new(&temporary, u64::MAX).copy(name, bytes)?,
    };
    let mut archive = Archive::open(&input)?;
    let members: Vec<Member> =
        archive.members().iter().filter(|it| !it.is_litter()).cloned().collect();
    let problem = match &members[..] {
        _ if archive.is_document() => format!(
            "it is a workbook or another document, and has no lines; {} reads a workbook's column",
            Term::Column
        ),
        [] => return Ok(Box::new(io::empty())),
        [only] => {
            let file = archive.file(only, &mut Spool::new(&temporary, input.size()))?;
            return decompress(file).at("read", name);
        }
        [first, ..] => format!(
            "it is a zip archive of {} files, from {} on; `unzip -p` pipes one, and {} reads a \
             column of all",
            members.len(),
            excerpt(first.name.as_bytes()),
            Term::Column
        ),
    };
    Err(io::Error::other(problem)).at("read", name)
}
