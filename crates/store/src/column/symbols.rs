//! Compresses each text on its own with FSST (Boncz, Neumann and Leis), in which a byte stands for one of 255
//! *symbols* of up to eight bytes. The library picks the symbols and compresses. Expanding is ours, since the
//! library's either allocates or needs `unsafe`, and trusts its input.

use bytemuck::{Pod, Zeroable};
use fsst::Compressor;

/// The byte after this one stands for itself.
const ESCAPE: u8 = 255;
/// Less text is not worth a table, and shorter pieces gain little beside their lengths.
const FEWEST_BYTES: usize = 64 << 10;
const SHORTEST_MEAN: usize = 6;
const SAMPLED_TEXTS: usize = 256;

/// The table, as it is stored.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Symbols {
    bytes: [[u8; 8]; 256],
    lengths: [u8; 256],
}

/// A compressor for `texts`, if it saves a fifth of them.
pub(super) fn train(texts: &Vec<&[u8]>) -> Option<Compressor> {
    let bytes: usize = texts.iter().map(|text| text.len()).sum();
    if bytes < FEWEST_BYTES.max(SHORTEST_MEAN * texts.len()) {
        return None;
    }
    let compressor = Compressor::train(texts);
    let sample = texts.iter().step_by(texts.len().div_ceil(SAMPLED_TEXTS));
    let sample = sample.map(|text| &text[..text.len().min(FEWEST_BYTES)]);
    let (before, after) = sample.fold((0, 0), |(before, after), text| {
        (before + text.len(), after + compressor.compress(text).len())
    });
    (5 * after <= 4 * before).then_some(compressor)
}

impl Symbols {
    pub fn of(compressor: &Compressor) -> Symbols {
        let mut table = Symbols::zeroed();
        for (at, symbol) in compressor.symbol_table().iter().enumerate() {
            table.bytes[at] = symbol.to_u64().to_le_bytes();
            table.lengths[at] = compressor.symbol_lengths()[at];
        }
        table
    }

    pub fn is_sound(&self) -> bool {
        self.lengths.iter().all(|&length| length <= 8)
    }

    /// Writes the text of `compressed` from `end` on, and returns where it ends. `output` grows to have room
    /// past that, which is scribbled on.
    #[inline]
    pub fn expand(&self, compressed: &[u8], output: &mut Vec<u8>, mut end: usize) -> usize {
        let mut codes = compressed.iter();
        loop {
            let room = &mut output[..];
            while let Some(next) = room.get_mut(end..).and_then(<[u8]>::first_chunk_mut::<8>) {
                match codes.next() {
                    None => return end,
                    Some(&ESCAPE) => {
                        next[0] = codes.next().copied().unwrap_or(0);
                        end += 1;
                    }
                    Some(&code) => {
                        *next = self.bytes[usize::from(code)];
                        end += usize::from(self.lengths[usize::from(code)]);
                    }
                }
            }
            output.resize(end + end / 2 + 256, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_expand_to_what_was_compressed() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut text = |most: usize, rare: bool| -> Vec<u8> {
            let word = |_| match rng.u8(..20) {
                0 if rare => vec![rng.u8(250..); rng.usize(1..4)],
                number => format!("word {number}").into(),
            };
            (0..most).flat_map(word).collect()
        };
        let known: Vec<Vec<u8>> = (0..4000).map(|_| text(5, false)).collect();
        let compressor = train(&known.iter().map(Vec::as_slice).collect()).unwrap();
        let symbols = Symbols::of(&compressor);
        assert!(symbols.is_sound());
        for words in (0..3000).map(|at| at % 60) {
            let (plain, mut output) = (text(words, true), b"start".to_vec());
            let compressed = compressor.compress(&plain);
            let end = symbols.expand(&compressed, &mut output, 5);
            assert_eq!(output[..end], [b"start", &plain[..]].concat());
        }
    }
}
