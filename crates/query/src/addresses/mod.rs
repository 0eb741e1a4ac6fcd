//! IP addresses in text columns: the operators on networks, and saved networks after `IN`.
//!
//! A text that is no address is in no network. Each test is a function of its texts alone, so a
//! table computes it once for each distinct value.

mod span;

use std::path::Path;

use bitsift_tree::Networks;
use bitsift_value::{Cell, DataType, Error, Result, excerpt};

use self::span::Span;
use crate::expr::{Expr, RowFunction};

/// How the left side of an operator must lie to the right.
#[derive(Clone, Copy)]
pub(crate) struct Containment {
    symbol: &'static str,
    is_left_inside: bool,
    may_equal: bool,
}

impl Containment {
    pub fn named(name: &str) -> Option<Containment> {
        let symbol = ["<<=", ">>=", "<<", ">>"].into_iter().find(|it| *it == name)?;
        let (is_left_inside, may_equal) = (symbol.starts_with('<'), symbol.ends_with('='));
        Some(Containment { symbol, is_left_inside, may_equal })
    }

    /// Whether the operator is also a shift of bits.
    pub fn is_shift(self) -> bool {
        !self.may_equal
    }

    pub fn of(self, left: Expr, right: Expr) -> Result<Expr> {
        let known = [self.constant(&left)?, self.constant(&right)?];
        let holds = move |cells: &[Cell]| {
            let side = |at: usize| known[at].or_else(|| Span::parse(cells[at].text()).ok());
            let (inner, outer) = if self.is_left_inside { (0, 1) } else { (1, 0) };
            let sides = side(inner).zip(side(outer));
            sides.is_some_and(|(inner, outer)| {
                outer.contains(inner) && (self.may_equal || inner != outer)
            })
        };
        let name = if self.is_left_inside { "within" } else { "around" };
        let name = if self.may_equal { name.into() } else { format!("strictly_{name}") };
        RowFunction::keyed(name, move |cells| Ok(Some(holds(cells).into())))
            .of(DataType::Boolean, vec![left, right])
    }

    /// A side's addresses, if it is a constant. A slip in one would silently match nothing.
    fn constant(self, side: &Expr) -> Result<Option<Span>> {
        if side.data_type != DataType::Text {
            let (symbol, own) = (self.symbol, side.data_type);
            return Err(Error::query(format!("{symbol} takes addresses as text, and not a {own}")));
        }
        let Some(text @ Cell::Text(_)) = side.as_constant() else { return Ok(None) };
        let refuse =
            |cause| Error::query(format!("'{}' is no network: {cause}", excerpt(text.text())));
        Span::parse(text.text()).map(Some).map_err(refuse)
    }
}

/// The saved networks that `bytes` are, if they are that. They are tested against a `subject`.
pub(crate) fn saved_networks(
    bytes: &[u8],
    subject: DataType,
    path: &Path,
    claim: impl FnOnce(usize) -> Result<()>,
) -> Result<Option<Networks>> {
    /// A network of 7 bytes, as it is read, sorted and made into intervals.
    const GROWTH: usize = 20;
    if !Networks::FORMAT.recognises(bytes) {
        return Ok(None);
    } else if subject != DataType::Text {
        return Err(Error::input(path, format!("networks hold addresses, and not a {subject}")));
    }
    claim(GROWTH * bytes.len())?;
    Networks::from_bytes(bytes).map(Some).map_err(|cause| Error::input(path, cause.to_string()))
}

/// What the user should know if a `key` after `IN` is a network, which no address equals.
pub(crate) fn notice_of_network(key: Cell, has_paths: bool) -> Option<String> {
    let Cell::Text(bytes) = key else { return None };
    // A blocklist's line may go on with a comment or a label.
    let word = bytes.split(|byte| b" \t;#".contains(byte)).next()?;
    let looks_so = word.first().is_some_and(|&it| it.is_ascii_hexdigit() || it == b':')
        && word.iter().any(|byte| b"/-".contains(byte))
        && word.iter().any(|byte| b".:".contains(byte));
    let word = str::from_utf8(word).ok().filter(|it| looks_so && Span::parse(it).is_ok())?;
    let saved = ", or save the list with `bitsift build networks` and write IN (FROM 'list.nets')";
    let saved = if has_paths { saved } else { "" };
    Some(format!(
        "IN compares {word} as text, and so finds no address inside it; write ip <<= '{word}'{saved}"
    ))
}
