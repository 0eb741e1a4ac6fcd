//! Computing, encoding and writing at once.

use std::io::{self, Write};

use bitsift_value::Result;

/// Less than this is encoded sooner than a thread is woken.
const FEW_BYTES: usize = 128 << 10;

/// Writes what `encode` makes of each of `parts`, which come with about their size in bytes. While
/// the pool encodes one, this thread writes the one before and computes the next.
///
/// All parts before an error are written. The inner error is that of `output`.
pub fn encode_and_write<P: Send>(
    mut parts: impl Iterator<Item = Result<(P, usize)>>,
    mut encode: impl FnMut(P) -> Result<Vec<Vec<u8>>> + Send,
    output: &mut dyn Write,
) -> Result<io::Result<()>> {
    let mut write = |pieces: Vec<Vec<u8>>| pieces.iter().try_for_each(|it| output.write_all(it));
    let (mut next, mut encoded) = (parts.next(), Vec::new());
    loop {
        let before = std::mem::take(&mut encoded);
        let written = match next.take() {
            Some(Ok((part, FEW_BYTES..))) => {
                bitsift_io::check_interrupt()?;
                let mut outcome = Ok(Vec::new());
                let written = rayon::in_place_scope(|scope| {
                    scope.spawn(|_| outcome = encode(part));
                    write(before).map(|()| next = parts.next())
                });
                encoded = outcome?;
                written
            }
            other => match (write(before), other) {
                (Ok(()), Some(part)) => write(encode(part?.0)?).map(|()| next = parts.next()),
                (written, _) => return Ok(written),
            },
        };
        if written.is_err() {
            return Ok(written);
        }
    }
}
