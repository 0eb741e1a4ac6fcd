/// Byte strings, numbered from 0 and stored end to end.
#[derive(Clone, Debug, Default)]
pub struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Strings {
    /// With room for so many `strings`, and so many `bytes` in all.
    pub fn with_capacity(strings: usize, bytes: usize) -> Strings {
        Strings { bytes: Vec::with_capacity(bytes), ends: Vec::with_capacity(strings) }
    }

    /// The number of strings.
    #[inline]
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there is no string.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The string with the number `id`.
    #[inline]
    pub fn get(&self, id: u32) -> &[u8] {
        let id = id as usize;
        &self.bytes[if id == 0 { 0 } else { self.ends[id - 1] }..self.ends[id]]
    }

    /// Returns the new string's number.
    #[inline]
    pub fn push(&mut self, string: &[u8]) -> u32 {
        self.bytes.extend_from_slice(string);
        self.ends.push(self.bytes.len());
        (self.ends.len() - 1) as u32
    }

    /// Adds the string that `write` appends.
    #[inline]
    pub fn push_with<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let result = write(&mut self.bytes);
        self.ends.push(self.bytes.len());
        result
    }

    /// Removes all strings, and keeps their room.
    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }

    /// The length of all of them.
    #[inline]
    pub fn total_length(&self) -> usize {
        self.bytes.len()
    }

    /// The strings in the order of their numbers.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len() as u32).map(|id| self.get(id))
    }

    /// The bytes that it takes.
    #[inline]
    pub fn memory(&self) -> usize {
        self.bytes.capacity() + self.ends.capacity() * size_of::<usize>()
    }

    /// Gives back the room that it does not use.
    pub fn shrink_to_fit(&mut self) {
        self.bytes.shrink_to_fit();
        self.ends.shrink_to_fit();
    }
}

/// The characters of a text. It counts the bytes that continue none, and so need not check the encoding.
#[inline]
pub fn count_characters(text: &[u8]) -> usize {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let (words, rest) = text.as_chunks();
    let continuing = |word: u64| ((word & !word << 1) >> 7 & ONES).wrapping_mul(ONES) >> 56;
    let in_words: u64 = words.iter().map(|&word| continuing(u64::from_le_bytes(word))).sum();
    text.len() - in_words as usize - rest.iter().filter(|&&byte| byte & 0xc0 == 0x80).count()
}
