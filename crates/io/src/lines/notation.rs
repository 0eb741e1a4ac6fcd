//! A portable bitmap does not say whether its members are addresses, and they are read as integers.
//! Beside an input of addresses, none of them would ever be equal to the same address there.

use std::path::Path;
use std::sync::Arc;

use super::{Chunk, KeyRule, LineFormat, LineReader, ReadLimits};
use crate::{Error, KeyKind, Result};

/// An input has addresses if one of so many first lines does, so a heading does not hide them.
const SAMPLE: u64 = 1000;

/// Follows the chunks of all inputs.
pub(super) struct NotationCheck {
    rule: KeyRule,
    bitmap: Option<Arc<Path>>,
    addresses: Option<Arc<Path>>,
}

impl NotationCheck {
    pub fn new(rule: &KeyRule) -> NotationCheck {
        NotationCheck { rule: rule.clone(), bitmap: None, addresses: None }
    }

    pub fn check(&mut self, chunk: &Chunk) -> Result<()> {
        let sample = chunk.lines().take((SAMPLE + 1).saturating_sub(chunk.first_line) as usize);
        let mut keys = sample.filter_map(|line| self.rule.key(line));
        if chunk.is_untyped {
            self.bitmap = Some(chunk.name.clone());
        } else if keys.any(|key| KeyKind::Addresses.member(key).is_some()) {
            self.addresses = Some(chunk.name.clone());
        }
        let (Some(bitmap), Some(addresses)) = (&self.bitmap, &self.addresses) else {
            return Ok(());
        };
        Err(Error::Incomparable {
            bitmap: bitmap.to_path_buf(),
            addresses: addresses.to_path_buf(),
        })
    }
}

/// Fails if one of `paths` has IPv4 addresses, and another is a bitmap that does not say whether it
/// has. A [`LineReader`] of them all finds that itself; this is for files that are each read apart.
/// It reads the start of each, and passes over pipes.
pub fn check_comparable(
    paths: &[impl AsRef<Path>],
    format: LineFormat,
    rule: &KeyRule,
) -> Result<()> {
    if rule.column.is_some() {
        return Ok(());
    }
    let limits = ReadLimits { chunk_bytes: 16 << 10, wave_chunks: 1, ..ReadLimits::default() };
    let mut notations = NotationCheck::new(rule);
    for path in paths.iter().filter(|path| path.as_ref().is_file()) {
        let (mut reader, mut lines) = (LineReader::with_limits(&[path], format, limits), 0);
        while lines < SAMPLE
            && let Some([chunk]) = reader.next_wave()?
        {
            notations.check(chunk)?;
            lines += chunk.line_count as u64;
        }
    }
    Ok(())
}
