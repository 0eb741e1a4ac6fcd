//! The common and combined log formats of Apache and nginx.
//!
//! ```text
//! ip ident user [ts] "method path protocol" status bytes "referer" "agent"
//! ```

use std::ops::Range;

use bitsift_value::DataType;
use bitsift_value::spelling::LogTimeReader;
use memchr::{memchr, memchr2};

use super::fields::{FieldSpan, Quoting};

pub(super) const COLUMNS: [(&str, DataType); 11] = [
    ("ip", DataType::Text),
    ("ident", DataType::Text),
    ("user", DataType::Text),
    ("ts", DataType::TimestampTz),
    ("method", DataType::Text),
    ("path", DataType::Text),
    ("protocol", DataType::Text),
    ("status", DataType::BigInt),
    ("bytes", DataType::BigInt),
    ("referer", DataType::Text),
    ("agent", DataType::Text),
];
/// The columns of text that only some logs have: the virtual host before a line's fields, and
/// whatever a server was told to write after them.
pub(super) const OPTIONAL: [&str; 2] = ["host", "extra"];
const TIME_BYTES: usize = "10/Oct/2000:13:55:36 -0700".len();

/// The fields of the `line` of `text`, and then the [`OPTIONAL`] ones.
#[inline]
pub(super) fn split(
    text: &[u8],
    line: Range<usize>,
    times: &mut LogTimeReader,
) -> Option<[FieldSpan; COLUMNS.len() + OPTIONAL.len()]> {
    let mut rest = Cursor { text: &text[..line.end], at: line.start };
    let mut ip = rest.word(|byte| byte.is_ascii_alphanumeric() || b".:-_%".contains(&byte))?;
    rest.eat(b" ")?;
    let (mut host, mut ident) = (FieldSpan::ABSENT, rest.word(|byte| byte != b' ')?);
    rest.eat(b" ")?;
    let is_address = |it: &str| it.parse::<std::net::IpAddr>().is_ok();
    if !ident.is_absent() && str::from_utf8(&text[ident.range()]).is_ok_and(is_address) {
        (host, ip, ident) = (ip, ident, rest.word(|byte| byte != b' ')?);
        rest.eat(b" ")?;
    }
    // A user's name may have blanks, but a dash among its words is a field of another format.
    let bracket = rest.at + rest.text[rest.at..].windows(2).position(|it| it == b" [")?;
    let name = &text[rest.at..bracket];
    if name.starts_with(b"- ") || name.ends_with(b" -") {
        return None;
    }
    let user = rest.field(rest.at..bracket, Quoting::Quoted);
    rest.at = bracket + 2 + TIME_BYTES;
    times.read(rest.text.get(bracket + 2..rest.at)?)?;
    let ts = FieldSpan::new(bracket + 2..rest.at, Quoting::Bare);
    rest.eat(b"]")?;
    let [method, path, protocol] = rest.quoted().map(|it| rest.request(it))?;
    let [status, bytes] = [rest.count()?, rest.count()?];
    let mut headers = [FieldSpan::ABSENT; 2];
    if rest.text[rest.at..].starts_with(b" \"") {
        for header in &mut headers {
            *header = rest.quoted().map(|(range, quoting)| rest.field(range, quoting))?;
        }
    }
    let mut extra = FieldSpan::ABSENT;
    if rest.at < line.end {
        rest.eat(b" ")?;
        extra = FieldSpan::new(rest.at..line.end, Quoting::Bare);
    }
    let [referer, agent] = headers;
    Some([ip, ident, user, ts, method, path, protocol, status, bytes, referer, agent, host, extra])
}

struct Cursor<'a> {
    /// Up to the end of the line.
    text: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    #[inline(always)]
    fn eat(&mut self, expected: &[u8]) -> Option<()> {
        self.text[self.at..].starts_with(expected).then(|| self.at += expected.len())
    }

    /// A dash is NULL.
    #[inline(always)]
    fn field(&self, range: Range<usize>, quoting: Quoting) -> FieldSpan {
        match self.text[range.clone()] {
            [b'-'] => FieldSpan::ABSENT,
            _ => FieldSpan::new(range, quoting),
        }
    }

    #[inline(always)]
    fn word(&mut self, has: impl Fn(u8) -> bool) -> Option<FieldSpan> {
        let start = self.at;
        self.at += self.text[start..].iter().take_while(|&&byte| has(byte)).count();
        (self.at > start).then(|| self.field(start..self.at, Quoting::Bare))
    }

    /// A blank, and then a number. For none, Apache writes a dash and nginx `000`.
    #[inline(always)]
    fn count(&mut self) -> Option<FieldSpan> {
        self.eat(b" ")?;
        match self.eat(b"-").or_else(|| self.eat(b"000")) {
            Some(()) => Some(FieldSpan::ABSENT),
            None => self.word(|byte| byte.is_ascii_digit()).filter(|it| {
                matches!(self.text[it.range()], [b'0'] | [b'1'..=b'9', ..])
                    && it.range().len() <= 18
            }),
        }
    }

    /// A blank, and then a text in quotes. Apache writes a quote in it as `\"`.
    #[inline(always)]
    fn quoted(&mut self) -> Option<(Range<usize>, Quoting)> {
        self.eat(b" \"")?;
        let (start, mut quoting) = (self.at, Quoting::Quoted);
        loop {
            self.at += memchr2(b'"', b'\\', self.text.get(self.at..)?)? + 1;
            if self.text[self.at - 1] == b'"' {
                return Some((start..self.at - 1, quoting));
            }
            (self.at, quoting) = (self.at + 1, Quoting::Escaped);
        }
    }

    /// Servers log whatever a client sent. If that is no request, all of it is the path.
    #[inline(always)]
    fn request(&self, (range, quoting): (Range<usize>, Quoting)) -> [FieldSpan; 3] {
        let (request, Range { start, end }) = (&self.text[range.clone()], range);
        let method =
            request.iter().take_while(|byte| byte.is_ascii_uppercase() || **byte == b'-').count();
        if method == 0 || request.get(method) != Some(&b' ') {
            let whole =
                if start < end { self.field(start..end, quoting) } else { FieldSpan::ABSENT };
            return [FieldSpan::ABSENT, whole, FieldSpan::ABSENT];
        }
        let last = request.iter().rposition(|&byte| byte == b' ').filter(|&blank| {
            let word = &request[blank + 1..];
            blank > method && (word.starts_with(b"HTTP/") || is_protocol(word))
        });
        [
            FieldSpan::new(start..start + method, Quoting::Bare),
            FieldSpan::new(start + method + 1..last.map_or(end, |blank| start + blank), quoting),
            last.map_or(FieldSpan::ABSENT, |blank| FieldSpan::new(start + blank + 1..end, quoting)),
        ]
    }
}

/// Such as `RTSP/1.0`.
fn is_protocol(word: &[u8]) -> bool {
    memchr(b'/', word)
        .is_some_and(|slash| slash > 0 && word[..slash].iter().all(u8::is_ascii_uppercase))
}
