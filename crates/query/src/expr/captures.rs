//! Where a regular expression and its groups match.

use std::ops::Range;
use std::sync::OnceLock;

use regex_automata::Input;
use regex_automata::meta::Regex;
use regex_automata::util::primitives::NonMaxUsize;
use regex_syntax::hir::{Dot, Hir, HirKind, Look};
use smallvec::{SmallVec, smallvec};

use super::re2;

pub(super) struct Searcher {
    pub regex: Regex,
    /// The pattern without the `.*` that it ends in. Groups are found a byte at a time, and that part has most
    /// of the bytes.
    head: OnceLock<Option<Regex>>,
    parsed: Hir,
}

/// The library's own type for this shares a count of references, which threads would contend for at every row.
pub(super) struct Groups(SmallVec<[Option<NonMaxUsize>; 8]>);

/// What comes before a closing `.*` or `.*$`, which takes all the rest of a line.
fn head(pattern: &Hir) -> Option<Hir> {
    let HirKind::Concat(parts) = pattern.kind() else { return None };
    let parts = parts.strip_suffix(&[Hir::look(Look::End)]).unwrap_or(parts);
    let (last, head) = parts.split_last()?;
    let HirKind::Repetition(rest) = last.kind() else { return None };
    let is_dot = [Dot::AnyChar, Dot::AnyCharExceptLF].map(Hir::dot).contains(&rest.sub);
    (is_dot && rest.greedy && rest.min == 0 && rest.max.is_none()).then(|| Hir::concat(head.into()))
}

impl Searcher {
    pub fn new((parsed, regex): (Hir, Regex)) -> Searcher {
        Searcher { head: OnceLock::new(), parsed, regex }
    }

    /// With the whole match, which is group 0.
    pub fn groups(&self) -> usize {
        self.regex.captures_len()
    }

    /// The first match from `start` on, with its groups up to `last`.
    pub fn find(&self, text: &str, start: usize, last: usize) -> Option<Groups> {
        let mut ends = smallvec![None; 2 * (last + 1)];
        let rest = (start <= text.len()).then(|| Input::new(text).range(start..))?;
        let head = self.head.get_or_init(|| head(&self.parsed).and_then(|it| re2::build(&it)));
        let head = head.as_ref().filter(|_| start == 0 && !text.contains('\n'));
        head.unwrap_or(&self.regex).search_slots(&rest, &mut ends)?;
        if head.is_some() {
            ends[1] = NonMaxUsize::new(text.len());
        }
        Some(Groups(ends))
    }
}

impl Groups {
    pub fn get(&self, group: usize) -> Option<Range<usize>> {
        Some(self.0[2 * group]?.get()..self.0[2 * group + 1]?.get())
    }

    pub fn whole(&self) -> Range<usize> {
        self.get(0).unwrap_or_default()
    }
}
