use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use crate::Term;

use encoding_rs::{Decoder, DecoderResult, UTF_16LE};

/// UTF-16 after its byte-order mark, as UTF-8. Malformed text is an error, since replacement
/// characters would make different keys the same.
pub(super) struct Utf16<R> {
    encoded: BufReader<R>,
    /// `None` at the end.
    decoder: Option<Decoder>,
    decoded: VecDeque<u8>,
}

impl<R: Read> Utf16<R> {
    pub fn new(encoded: R) -> Self {
        let decoder = Some(UTF_16LE.new_decoder());
        Utf16 { encoded: BufReader::new(encoded), decoder, decoded: VecDeque::new() }
    }
}

impl<R: Read> Read for Utf16<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let (0, Some(decoder)) = (self.decoded.len(), &mut self.decoder) {
            let encoded = self.encoded.fill_buf()?;
            let (mut text, is_last) =
                (String::with_capacity(2 * encoded.len() + 16), encoded.is_empty());
            let (result, read) =
                decoder.decode_to_string_without_replacement(encoded, &mut text, is_last);
            if let DecoderResult::Malformed(..) = result {
                let reason =
                    format!("it starts as UTF-16 but is not; pass {} for its bytes", Term::Raw);
                return Err(io::Error::new(ErrorKind::InvalidData, reason));
            }
            self.encoded.consume(read);
            self.decoded = text.into_bytes().into();
            self.decoder.take_if(|_| is_last);
        }
        self.decoded.read(buffer)
    }
}
