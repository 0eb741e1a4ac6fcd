//! From a file's bytes to UTF-8.

use std::io::{BufReader, Read};
use std::path::Path;

use bitsift_io::{Input, Position, Term};
use bitsift_value::{Error, Result};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::ReadOptions;

/// The text of `input` as UTF-8, without a byte-order mark.
pub(crate) fn open_text(
    input: &Input,
    encoding: Option<&'static Encoding>,
    position: &Position,
) -> Result<impl Read + Send + 'static> {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding).bom_override(true).utf8_passthru(true).strip_bom(true);
    // Asked for fewer bytes than its last character has, the decoder loses some.
    Ok(BufReader::new(decoder.build(input.decompressed(position)?)))
}

pub(crate) fn find_encoding(options: &ReadOptions) -> Result<Option<&'static Encoding>> {
    let Some(label) = &options.encoding else { return Ok(None) };
    let spellings = [label.clone(), label.replace(['-', '_'], "")];
    match spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes())) {
        Some(encoding) => Ok((encoding != encoding_rs::UTF_8).then_some(encoding)),
        None => Err(Error::Option(format!(
            "there is no encoding {label}; some are utf-8, utf-16le, windows-1252, gbk and shift_jis"
        ))),
    }
}

/// Refuses text that was not in the encoding that it was read with.
pub(crate) fn check_text(
    text: &[u8],
    encoding: Option<&'static Encoding>,
    line_end: u8,
    path: &Path,
    first_line: u64,
) -> Result<()> {
    let fault = match (simdutf8::compat::from_utf8(text), encoding) {
        (Err(error), _) => Some(error.valid_up_to()),
        // The decoder puts this for bytes that it cannot read.
        (Ok(text), Some(_)) => text.find(char::REPLACEMENT_CHARACTER),
        (Ok(_), None) => None,
    };
    let Some(fault) = fault else { return Ok(()) };
    let line = first_line + memchr::memchr_iter(line_end, &text[..fault]).count() as u64;
    let expected = encoding.unwrap_or(encoding_rs::UTF_8).name();
    let problem = format!(
        "the text is not {expected}; name its encoding, as in {}",
        Term::Encoding("windows-1252")
    );
    Err(Error::at_line(path, line, problem))
}
