//! Checks JSON while it finds where each value ends.

use super::{Item, Kind};

/// The most levels of objects and arrays.
pub const DEEPEST: usize = 1000;

const EACH_BYTE: u64 = 0x0101_0101_0101_0101;

/// Why a text is not JSON.
pub type Fault = &'static str;

const CUT_SHORT: Fault = "it is cut short";
const TOO_DEEP: Fault = "it nests over 1000 levels deep";

/// A place in some JSON. Bare `NaN` and `Infinity`, which Python writes, are read too.
pub struct Scanner<'a> {
    /// All of it, in UTF-8.
    pub text: &'a [u8],
    /// The next byte to read.
    pub at: usize,
    /// The line ends that it has passed.
    pub lines: u64,
    /// Rises with whatever [`Item::write_compact`] would change.
    pub looseness: usize,
}

impl<'a> Scanner<'a> {
    /// Starts at the first byte.
    #[inline]
    pub fn new(text: &'a [u8]) -> Self {
        Scanner { text, at: 0, lines: 0, looseness: 0 }
    }

    /// Passes over blanks, and returns the next byte; 0 at the end.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.byte() {
                byte @ b'!'.. => return byte,
                byte @ (b' ' | b'\t' | b'\r' | b'\n') => {
                    self.lines += u64::from(byte == b'\n');
                    self.looseness += 1;
                    self.at += 1;
                }
                other => return other,
            }
        }
    }

    #[inline(always)]
    fn byte(&self) -> u8 {
        self.text.get(self.at).map_or(0, |&byte| byte)
    }

    #[cold]
    fn fault(&self, fault: Fault) -> Fault {
        if self.at >= self.text.len() { CUT_SHORT } else { fault }
    }

    /// Fails unless only blanks are left.
    pub fn end(&mut self) -> Result<(), Fault> {
        self.peek();
        if self.at == self.text.len() { Ok(()) } else { Err("more text follows its end") }
    }

    /// Passes the bracket that opens a value at `depth`. Returns false, and passes `close` too, if it is empty.
    #[inline(always)]
    pub fn open(&mut self, close: u8, depth: usize) -> Result<bool, Fault> {
        if depth >= DEEPEST {
            return Err(TOO_DEEP);
        }
        self.at += 1;
        let is_empty = self.peek() == close;
        self.at += usize::from(is_empty);
        Ok(!is_empty)
    }

    /// Passes the comma after a member or an element, or else `close`. Returns whether more follow.
    #[inline(always)]
    pub fn has_more(&mut self, close: u8) -> Result<bool, Fault> {
        let byte = self.peek();
        if byte != b',' && byte != close {
            return Err(self.fault("a comma or a closing bracket is missing"));
        }
        self.at += 1;
        Ok(byte == b',')
    }

    /// Reads a member's name, without its colon.
    #[inline]
    pub fn name(&mut self) -> Result<Item<'a>, Fault> {
        if self.peek() != b'"' {
            return Err(self.fault("a name in \"quotes\" is missing"));
        }
        let start = self.at;
        let kind = self.string()?;
        Ok(Item { written: &self.text[start..self.at], kind })
    }

    /// Passes the colon after a name.
    #[inline(always)]
    pub fn colon(&mut self) -> Result<(), Fault> {
        if self.peek() != b':' {
            return Err(self.fault("a colon is missing"));
        }
        self.at += 1;
        Ok(())
    }

    /// Reads the next value, which is inside so many objects and arrays.
    #[inline(always)]
    pub fn value(&mut self, depth: usize) -> Result<Item<'a>, Fault> {
        let (first, start) = (self.peek(), self.at);
        let kind = self.pass(first, depth)?;
        Ok(Item { written: &self.text[start..self.at], kind })
    }

    /// The same for one whose `first` byte [`peek`](Self::peek) has just returned.
    #[inline(always)]
    pub fn pass(&mut self, first: u8, depth: usize) -> Result<Kind, Fault> {
        match first {
            b'"' => self.string(),
            b'0'..=b'9' => self.number(),
            _ => self.other(first, depth),
        }
    }

    fn other(&mut self, first: u8, depth: usize) -> Result<Kind, Fault> {
        match first {
            b'{' | b'[' => self.nested(first, depth),
            b't' => self.word(b"true", Kind::Boolean),
            b'f' => self.word(b"false", Kind::Boolean),
            b'n' => self.word(b"null", Kind::Null),
            b'N' => self.word(b"NaN", Kind::Special),
            b'I' => self.word(b"Infinity", Kind::Special),
            b'-' => {
                self.at += 1;
                match self.byte() {
                    b'I' => self.word(b"Infinity", Kind::Special),
                    _ => self.number(),
                }
            }
            _ => Err(self.fault("a value is missing")),
        }
    }

    /// Passes an object or an array with no recursion, so that its depth takes no stack.
    fn nested(&mut self, mut first: u8, depth: usize) -> Result<Kind, Fault> {
        // A bit for each open level, set if that is an object.
        let (mut objects, mut levels) = ([0u64; DEEPEST.div_ceil(64)], 0);
        let mut kind = if first == b'{' { Kind::Object } else { Kind::List };
        let close = |is_object| if is_object { b'}' } else { b']' };
        loop {
            let is_entered = matches!(first, b'{' | b'[') && {
                kind = if levels > 0 && kind == Kind::List { Kind::Array } else { kind };
                self.open(close(first == b'{'), depth + levels)?
            };
            if is_entered {
                objects[levels / 64] = objects[levels / 64] << 1 | u64::from(first == b'{');
                levels += 1;
            } else if !matches!(first, b'{' | b'[') {
                self.pass(first, depth + levels)?;
            }
            loop {
                let Some(last) = levels.checked_sub(1) else { return Ok(kind) };
                let is_object = objects[last / 64] & 1 == 1;
                if is_entered || self.has_more(close(is_object))? {
                    if is_object {
                        self.name()?;
                        self.colon()?;
                    }
                    break;
                }
                (objects[last / 64], levels) = (objects[last / 64] >> 1, last);
            }
            first = self.peek();
        }
    }

    /// Visits the names and values of the object that starts here.
    #[inline]
    pub fn members(
        &mut self,
        depth: usize,
        mut visit: impl FnMut(Item<'a>, Item<'a>),
    ) -> Result<(), Fault> {
        let mut has_more = self.open(b'}', depth)?;
        while has_more {
            let name = self.name()?;
            self.colon()?;
            visit(name, self.value(depth + 1)?);
            has_more = self.has_more(b'}')?;
        }
        Ok(())
    }

    /// Visits the elements of the array that starts here.
    #[inline]
    pub fn elements(&mut self, depth: usize, mut visit: impl FnMut(Item<'a>)) -> Result<(), Fault> {
        let mut has_more = self.open(b']', depth)?;
        while has_more {
            visit(self.value(depth + 1)?);
            has_more = self.has_more(b']')?;
        }
        Ok(())
    }

    #[inline(always)]
    fn word(&mut self, word: &[u8], kind: Kind) -> Result<Kind, Fault> {
        if !self.text[self.at..].starts_with(word) {
            return Err("a word has no quotes");
        }
        self.at += word.len();
        self.looseness += usize::from(kind == Kind::Special);
        Ok(kind)
    }

    #[inline(always)]
    fn digits(&mut self) -> Result<(), Fault> {
        let start = self.at;
        while let Some(&word) = self.text[self.at..].first_chunk() {
            let values = u64::from_le_bytes(word) ^ (u64::from(b'0') * EACH_BYTE);
            let others = (values | values.wrapping_add(0x76 * EACH_BYTE)) & (0x80 * EACH_BYTE);
            self.at += others.trailing_zeros() as usize / 8;
            if others != 0 {
                break;
            }
        }
        while self.byte().is_ascii_digit() {
            self.at += 1;
        }
        if self.at > start { Ok(()) } else { Err(self.fault("a number lacks digits")) }
    }

    #[inline(always)]
    fn number(&mut self) -> Result<Kind, Fault> {
        let (start, first, mut kind) = (self.at, self.byte(), Kind::Integer);
        self.digits()?;
        if (first == b'0') & (self.at > start + 1) {
            return Err("a number starts with a zero");
        }
        if self.byte() == b'.' {
            (self.at, kind) = (self.at + 1, Kind::Fraction);
            self.digits()?;
        }
        if self.byte() | 0x20 == b'e' {
            (self.at, kind) = (self.at + 1, Kind::Fraction);
            self.at += usize::from(matches!(self.byte(), b'+' | b'-'));
            self.digits()?;
        }
        Ok(kind)
    }

    #[inline(always)]
    fn string(&mut self) -> Result<Kind, Fault> {
        let mut kind = Kind::String;
        self.at += 1;
        loop {
            while let Some(&word) = self.text[self.at..].first_chunk() {
                let stops = stops(u64::from_le_bytes(word));
                if stops != 0 {
                    self.at += stops.trailing_zeros() as usize / 8;
                    break;
                }
                self.at += 8;
            }
            match self.byte() {
                b'"' => {
                    self.at += 1;
                    return Ok(kind);
                }
                b'\\' => (self.at, kind) = (self.at + self.escape()?, Kind::Escaped),
                ..b' ' => return Err(self.fault("a string has a line end or a control character")),
                _ => self.at += 1,
            }
        }
    }

    /// The length of the escape that starts here.
    fn escape(&self) -> Result<usize, Fault> {
        match &self.text[self.at + 1..] {
            [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Ok(2),
            [b'u', a, b, c, d, ..] if [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit) => Ok(6),
            [] => Err(CUT_SHORT),
            _ => Err("a string has an unknown escape"),
        }
    }
}

/// Its lowest bit is in the first byte of `word` that is a quote, a backslash or a control character.
#[inline(always)]
fn stops(word: u64) -> u64 {
    let below = |word: u64, limit: u64| word.wrapping_sub(limit * EACH_BYTE) & !word;
    // Flipping one bit puts the quote right after the control characters.
    let quote_or_control = below(word ^ (0x02 * EACH_BYTE), 0x21);
    (quote_or_control | below(word ^ (u64::from(b'\\') * EACH_BYTE), 1)) & (0x80 * EACH_BYTE)
}
