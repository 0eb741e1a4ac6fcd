//! Splits a chunk's objects into their values, for each column and each field.
//!
//! Rows of a log have their names in nearly the same order. So each name is first compared with the one
//! that came next last time, and only otherwise looked up.

use std::path::Path;

use bitsift_value::json::{DEEPEST, Fault, Item, Kind, Scanner};
use bitsift_value::nesting::{self, MOST_KEYS};
use bitsift_value::{Cell, Error, Interner, Result, excerpt};

use super::values::{ColumnParser, Tile, Token};
use super::{MOST_COLUMNS, MOST_FOLLOWED_FIELDS, too_wide};
use crate::ReadOptions;
use crate::text::{Chunk, check_text, find_encoding};

/// The text that is split at a time: little enough to still be cached as each column goes through it.
const TILE_BYTES: usize = 64 << 10;
/// An object below so many others, or with a longer name, stays text. Each level stores its text again.
const DEEPEST_FIELD: usize = 8;
const LONGEST_NAME: usize = 1000;
/// The node that stands for the rows.
const ROW: usize = 0;

pub(super) struct Parsed {
    /// In the order of their first values, and so each field after its parent.
    pub columns: Vec<(String, ColumnParser)>,
    pub rows: usize,
    /// How many more arrays it opens than it closes, outside its rows.
    pub open: i64,
}

/// A name as it was last written, with its quotes.
#[derive(Default)]
struct Spelling<'a> {
    head: u128,
    mask: u128,
    written: &'a [u8],
}

impl<'a> Spelling<'a> {
    fn new(written: &'a [u8]) -> Self {
        let (mut head, length) = ([0; 16], written.len().min(16));
        head[..length].copy_from_slice(&written[..length]);
        Spelling { head: u128::from_le_bytes(head), mask: u128::MAX >> (128 - 8 * length), written }
    }

    #[inline(always)]
    fn starts(&self, text: &[u8]) -> bool {
        text.first_chunk().is_some_and(|&it| u128::from_le_bytes(it) & self.mask == self.head)
            && (self.written.len() <= 16 || text.starts_with(self.written))
    }
}

#[derive(Default)]
struct Node<'a> {
    spelling: Spelling<'a>,
    /// The nodes that last came first in it, and after it; [`ROW`] if none has.
    guesses: [usize; 2],
    /// The last row that had it, counted from 1.
    row: u32,
    keys: usize,
    /// Whether its objects are taken apart.
    is_split: bool,
    tokens: Vec<Token>,
}

enum Stop {
    Malformed(Fault),
    Twice(usize),
    TooWide,
}

type Split<T> = std::result::Result<T, Stop>;

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Stop {
        Stop::Malformed(fault)
    }
}

struct Splitter<'a, 's> {
    nodes: Vec<Node<'a>>,
    /// Those of the nodes but the first.
    names: Interner,
    columns: Vec<ColumnParser>,
    start: &'s dyn Fn(&str) -> ColumnParser,
    /// The nodes that have tokens.
    touched: Vec<usize>,
    rows: u32,
    spare: Vec<u8>,
    name: String,
}

/// `start` makes the parser for each name, as a file writes it or with its parents before it.
pub(super) fn parse(
    chunk: &Chunk,
    path: &Path,
    options: &ReadOptions,
    start: &dyn Fn(&str) -> ColumnParser,
) -> Result<Parsed> {
    let text = &chunk.text[..];
    check_text(text, find_encoding(options)?, b'\n', path, chunk.first_line)?;
    let (names, columns, touched, spare, name) = Default::default();
    let nodes = vec![Node { is_split: true, ..Node::default() }];
    let mut splitter = Splitter { nodes, names, columns, start, touched, rows: 0, spare, name };
    let (mut scanner, mut lines, mut open) = (Scanner::new(text), Vec::new(), 0);
    while scanner.at < text.len() {
        let end = text.len().min(scanner.at + TILE_BYTES);
        while scanner.at < end {
            let (first, line) = (scanner.peek(), chunk.first_line + scanner.lines);
            let problem = match first {
                b'{' => {
                    lines.push(line);
                    splitter.rows += 1;
                    match splitter.object(&mut scanner, ROW, 0) {
                        Ok(()) => continue,
                        Err(Stop::Malformed(fault)) => {
                            format!("the object that starts here is not JSON: {fault}")
                        }
                        Err(Stop::Twice(node)) => {
                            format!("this object has \"{}\" twice", excerpt(splitter.name_of(node)))
                        }
                        Err(Stop::TooWide) => return Err(too_wide(path)),
                    }
                }
                b'[' if open >= DEEPEST as i64 => format!("it nests over {DEEPEST} levels deep"),
                b'[' | b']' | b',' => {
                    open += i64::from(first == b'[') - i64::from(first == b']');
                    scanner.at += 1;
                    continue;
                }
                _ if scanner.at == text.len() => break,
                _ => {
                    let found = Cell::Text(&text[scanner.at..]).text().lines().next();
                    let found = excerpt(found.unwrap_or_default());
                    format!("a row is a JSON object, in {{braces}}, and here stands {found}")
                }
            };
            return Err(Error::at_line(path, line, problem));
        }
        for node in splitter.touched.drain(..) {
            let tokens = &mut splitter.nodes[node].tokens;
            splitter.columns[node - 1].take(tokens, Tile { text, path, lines: &lines, options });
            tokens.clear();
        }
    }
    let names = splitter.names.strings().iter().map(|it| Cell::Text(it).text().into());
    Ok(Parsed { columns: names.zip(splitter.columns).collect(), rows: lines.len(), open })
}

impl<'a> Splitter<'a, '_> {
    fn name_of(&self, node: usize) -> &str {
        Cell::Text(self.names.strings().get(node as u32 - 1)).text()
    }

    /// Reads the object that starts here, as a value of `parent`.
    fn object(&mut self, scanner: &mut Scanner<'a>, parent: usize, depth: usize) -> Split<()> {
        let (mut has_more, mut link) = (scanner.open(b'}', depth)?, (parent, 0));
        while has_more {
            scanner.peek();
            let mut node = self.nodes[link.0].guesses[link.1];
            let spelling = &self.nodes[node].spelling;
            if node != ROW && spelling.starts(&scanner.text[scanner.at..]) {
                scanner.at += spelling.written.len();
            } else {
                node = self.look_up(parent, scanner.name()?, depth)?;
                self.nodes[link.0].guesses[link.1] = node;
            }
            scanner.colon()?;
            if node != ROW && self.nodes[node].row != self.rows {
                self.value(scanner, node, depth + 1)?;
                link = (node, 1);
            } else if parent == ROW {
                return Err(Stop::Twice(node));
            } else {
                // A key of a map, or a repeat, of which the first counts.
                scanner.value(depth + 1)?;
            }
            has_more = scanner.has_more(b'}')?;
        }
        Ok(())
    }

    #[inline(always)]
    fn value(&mut self, scanner: &mut Scanner<'a>, node: usize, depth: usize) -> Split<()> {
        let (first, start, looseness) = (scanner.peek(), scanner.at as u32, scanner.looseness);
        let kind = match first {
            b'{' if self.nodes[node].is_split => {
                self.object(scanner, node, depth).map(|()| Kind::Object)?
            }
            _ => scanner.pass(first, depth)?,
        };
        let own = &mut self.nodes[node];
        if own.tokens.is_empty() {
            self.touched.push(node);
        }
        own.row = self.rows;
        let (end, is_loose) = (scanner.at as u32, scanner.looseness != looseness);
        own.tokens.push(Token { row: self.rows - 1, start, end, kind, is_loose });
        Ok(())
    }

    /// The node for a `name` in `parent`; [`ROW`] if it has none.
    #[inline(never)]
    fn look_up(&mut self, parent: usize, name: Item<'a>, depth: usize) -> Split<usize> {
        if !self.nodes[parent].is_split {
            return Ok(ROW);
        }
        let key = Cell::Text(name.text(&mut self.spare)).text();
        self.name.clear();
        if parent != ROW {
            self.name.push_str(Cell::Text(self.names.strings().get(parent as u32 - 1)).text());
            self.name.push(nesting::SEPARATOR);
        }
        match parent == ROW && nesting::is_field(key) {
            true => self.name.push_str(&nesting::top_level(key)),
            false => self.name.push_str(key),
        }
        let is_storable = nesting::is_storable(key);
        if (parent == ROW || is_storable)
            && let Some(known) = self.names.find(self.name.as_bytes())
        {
            return Ok(known as usize + 1);
        }
        let (keys, fields) = (self.nodes[parent].keys, self.columns.len() - self.nodes[ROW].keys);
        if parent == ROW && keys == MOST_COLUMNS {
            return Err(Stop::TooWide);
        } else if parent != ROW
            && (!is_storable || keys == MOST_KEYS || fields == MOST_FOLLOWED_FIELDS)
        {
            self.nodes[parent].is_split = false;
            self.columns[parent - 1].survey.is_opaque = true;
            return Ok(ROW);
        }
        self.nodes[parent].keys += 1;
        self.names.intern(self.name.as_bytes());
        let survey = &mut self.columns.push_mut((self.start)(&self.name)).survey;
        survey.is_opaque |= depth >= DEEPEST_FIELD || self.name.len() > LONGEST_NAME;
        let (spelling, is_split) = (Spelling::new(name.written), !survey.is_opaque);
        self.nodes.push(Node { spelling, is_split, ..Node::default() });
        Ok(self.nodes.len() - 1)
    }
}
