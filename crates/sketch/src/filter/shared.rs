use std::sync::atomic::{AtomicU64, Ordering};

use super::Membership;
use crate::{Error, Result};

/// A filter whose keys only ever set bits.
pub trait Shareable: Membership {
    /// All its bits, as whole words.
    fn bits_mut(&mut self) -> &mut [u8];
    /// The words that a key sets bits in, with those bits.
    fn words_of(&self, hash: Self::Hash) -> impl Iterator<Item = (usize, u64)>;
}

/// A Bloom filter that any number of threads insert into and ask at once, without a lock.
///
/// ```
/// use bitsift_sketch::filter::{BlockedBloom, Membership, Shared};
///
/// let shared = Shared::new(BlockedBloom::new(100, 0.01)?)?;
/// std::thread::scope(|threads| {
///     threads.spawn(|| shared.insert(b"alice"));
///     threads.spawn(|| shared.insert(b"bob"));
/// });
/// assert!(shared.contains(b"bob") && shared.into_inner().contains(b"alice"));
/// # Ok::<(), bitsift_sketch::Error>(())
/// ```
#[derive(Debug)]
pub struct Shared<F> {
    filter: F,
    words: Vec<AtomicU64>,
}

impl<F: Shareable> Shared<F> {
    /// Takes as much memory again, until [`into_inner`](Self::into_inner).
    pub fn new(mut filter: F) -> Result<Self> {
        let (bits, mut words) = (filter.bits_mut().as_chunks().0, Vec::new());
        words.try_reserve_exact(bits.len()).map_err(|_| Error::Memory)?;
        words.extend(bits.iter().map(|&word| AtomicU64::new(u64::from_le_bytes(word))));
        Ok(Shared { filter, words })
    }

    /// Adds `key`.
    #[inline]
    pub fn insert(&self, key: &[u8]) {
        for (word, bits) in self.filter.words_of(self.filter.hash(key)) {
            // Reading first keeps a line that needs no change shared between cores.
            if self.words[word].load(Ordering::Relaxed) & bits != bits {
                self.words[word].fetch_or(bits, Ordering::Relaxed);
            }
        }
    }

    /// Whether `key` may have been added before this call.
    #[inline]
    pub fn contains(&self, key: &[u8]) -> bool {
        let mut words = self.filter.words_of(self.filter.hash(key));
        words.all(|(word, bits)| self.words[word].load(Ordering::Relaxed) & bits == bits)
    }

    /// The filter with all that was added.
    pub fn into_inner(mut self) -> F {
        let bits = self.filter.bits_mut().as_chunks_mut().0;
        bits.iter_mut()
            .zip(self.words)
            .for_each(|(bits, word)| *bits = word.into_inner().to_le_bytes());
        self.filter
    }
}
