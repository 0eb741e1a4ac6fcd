//! Scored strings, which are found by a prefix in any letter case.

use std::io::{self, Write};

use bitsift_envelope::Format;
use bitsift_tree::{Dictionary, Query, Words};

use super::footprint;
use crate::Result;
use crate::keyspace::MOST_VALUE_BYTES;
use crate::reply::{BAD_DATA, error};

#[derive(Clone, Default)]
pub struct Suggestions {
    words: Words<Entry>,
    /// What the entries have allocated.
    entry_bytes: usize,
}

#[derive(Clone)]
pub struct Entry {
    pub text: Box<[u8]>,
    pub payload: Option<Box<[u8]>>,
}

type Saved<'a> = Vec<(&'a [u8], f64, Option<&'a [u8]>)>;

fn folded(text: &[u8]) -> Vec<u8> {
    let fold = |chunk: std::str::Utf8Chunk| {
        let lower: String =
            chunk.valid().chars().filter_map(|it| it.to_lowercase().next()).collect();
        [lower.as_bytes(), chunk.invalid()].concat()
    };
    text.utf8_chunks().flat_map(fold).collect()
}

/// In lower case, and then as it is if that differs. One edit cannot cross the two NULs between.
fn key_of(text: &[u8]) -> Vec<u8> {
    let key = folded(text);
    if key == text { key } else { [&key, &b"\0\0"[..], text].concat() }
}

impl Entry {
    fn bytes(&self) -> usize {
        self.payload.iter().chain([&self.text]).map(|it| footprint::of_bytes(it.len())).sum()
    }
}

impl Suggestions {
    /// The payload is each string with its score and its payload.
    pub const FORMAT: Format = Format { name: "Redis suggestions", tag: *b"RSUG", version: 1 };

    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn memory(&self) -> usize {
        self.words.memory() + self.entry_bytes
    }

    pub fn score(&self, text: &[u8]) -> Option<f64> {
        self.words.get(&key_of(text)).map(|&(score, _)| score)
    }

    /// With no `payload`, a string keeps the one that it has.
    pub fn insert(&mut self, text: &[u8], score: f64, payload: Option<&[u8]>) {
        let key = key_of(text);
        let payload = payload.map(Box::from).or_else(|| self.words.get(&key)?.1.payload.clone());
        let entry = Entry { text: text.into(), payload };
        self.entry_bytes += entry.bytes();
        self.entry_bytes -= self.words.insert(&key, score, entry).map_or(0, |(_, old)| old.bytes());
    }

    pub fn remove(&mut self, text: &[u8]) -> bool {
        self.words
            .remove(&key_of(text))
            .inspect(|(_, old)| self.entry_bytes -= old.bytes())
            .is_some()
    }

    pub fn complete(&self, prefix: &[u8], count: usize, edits: u8) -> Result<Vec<&(f64, Entry)>> {
        let found = self.words.complete(&Query { edits, ..Query::new(&folded(prefix), count) })?;
        Ok(found.iter().filter_map(|it| self.words.get(&it.word)).collect())
    }

    pub fn of_dictionary(dictionary: &Dictionary) -> Result<Suggestions> {
        // A few bytes of a dictionary can spell any number of words.
        const LEAST_ENTRY_BYTES: u64 = 64;
        let mut bytes = LEAST_ENTRY_BYTES.saturating_mul(dictionary.len() as u64);
        let mut all = Suggestions::default();
        dictionary.try_for_each(|word, weight| {
            bytes = bytes.saturating_add(word.len() as u64);
            if all.len() == dictionary.len() {
                return Err(BAD_DATA);
            } else if bytes > MOST_VALUE_BYTES {
                return Err(error("ERR the words would take over 2 GiB of memory"));
            }
            weight.is_finite().then(|| all.insert(word, weight, None)).ok_or(BAD_DATA)
        })?;
        Ok(all)
    }

    pub fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        let saved: Saved = self
            .words
            .iter()
            .map(|(_, (score, it))| (&*it.text, *score, it.payload.as_deref()))
            .collect();
        Self::FORMAT.seal_to(output, |output| {
            postcard::to_io(&saved, output).map(drop).map_err(io::Error::other)
        })
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Suggestions> {
        let mut all = Suggestions::default();
        for (text, score, payload) in
            postcard::from_bytes::<Saved>(Self::FORMAT.open(bytes)?).or(Err(BAD_DATA))?
        {
            score.is_finite().then(|| all.insert(text, score, payload)).ok_or(BAD_DATA)?;
        }
        Ok(all)
    }
}
