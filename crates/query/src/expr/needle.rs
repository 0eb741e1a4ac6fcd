//! What a text must contain to match a pattern, so that a dictionary's trigrams can rule out most of it.

use bitsift_store::TrigramReader;
use bitsift_value::Result;
use regex_syntax::hir::{Class, Hir, HirKind};

use super::letter_case::{cases_of, lower, with_upper};
use super::{Expr, Function};

/// A class of more characters tells too little.
const MOST_IN_A_CLASS: usize = 16;
/// A place with more possible trigrams is passed over.
const MOST_TRIGRAMS: usize = 64;
/// Further characters of a run rule out nothing more.
const LONGEST_RUN: usize = 64;

#[derive(Clone, Debug)]
pub(crate) enum Needle {
    /// Characters in a row, each one of a few.
    Run(Vec<Vec<char>>),
    All(Vec<Needle>),
    Any(Vec<Needle>),
}

/// A needle that is being read from a pattern.
#[derive(Default)]
struct Reader {
    run: Vec<Vec<char>>,
    found: Vec<Needle>,
}

impl Reader {
    fn end_run(&mut self) {
        let run = std::mem::take(&mut self.run);
        self.found.extend((run.len() >= 3).then_some(Needle::Run(run)));
    }

    fn push(&mut self, characters: impl Iterator<Item = char>) {
        let characters: Vec<char> = characters.take(MOST_IN_A_CLASS + 1).collect();
        match characters.len() {
            _ if self.run.len() == LONGEST_RUN => {}
            ..=MOST_IN_A_CLASS => self.run.push(characters),
            _ => self.end_run(),
        }
    }

    fn read(&mut self, pattern: &Hir) {
        match pattern.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => match str::from_utf8(&literal.0) {
                Ok(text) => text.chars().for_each(|it| self.push(std::iter::once(it))),
                Err(_) => self.end_run(),
            },
            HirKind::Class(Class::Unicode(class)) => {
                self.push(class.iter().flat_map(|range| range.start()..=range.end()))
            }
            HirKind::Class(Class::Bytes(_)) => self.end_run(),
            HirKind::Capture(group) => self.read(&group.sub),
            HirKind::Concat(parts) => parts.iter().for_each(|part| self.read(part)),
            HirKind::Repetition(repeated) => {
                if repeated.min > 0 {
                    self.read(&repeated.sub);
                }
                self.end_run();
            }
            HirKind::Alternation(parts) => {
                self.end_run();
                self.found.push(Needle::Any(parts.iter().map(Needle::of_pattern).collect()));
            }
        }
    }
}

impl Needle {
    pub fn of_pattern(pattern: &Hir) -> Needle {
        let mut reader = Reader::default();
        reader.read(pattern);
        reader.end_run();
        Needle::All(reader.found)
    }

    pub fn of_text(text: &str) -> Needle {
        Needle::Run(text.chars().take(LONGEST_RUN).map(|it| vec![it]).collect())
    }

    /// For a `condition` on one text column: what a text must have for it to be other than `usual`. A text
    /// that is not NULL and lacks that makes it `usual`.
    pub fn of_condition(condition: &Expr, usual: bool) -> Option<Needle> {
        match condition.as_call()? {
            (Function::Not, [inner]) => Needle::of_condition(inner, !usual),
            (Function::Like(pattern), [subject]) if !usual => {
                pattern.needle().clone().in_column(subject)
            }
            (Function::Within(values), [call]) => {
                let (Function::Row(function), [subject, ..]) = call.as_call()? else { return None };
                let needle = function.needle.as_deref()?.clone();
                (values.contains(bitsift_value::Cell::Key(0)) == usual)
                    .then(|| needle.in_column(subject))?
            }
            (connective @ (Function::And | Function::Or), parts) => {
                let needles = parts.iter().map(|part| Needle::of_condition(part, usual));
                // One false part settles an AND, and one true part an OR.
                match (*connective == Function::Or) == usual {
                    true => Some(Vec::from_iter(needles.flatten()))
                        .filter(|it| !it.is_empty())
                        .map(Needle::All),
                    false => needles.collect::<Option<_>>().map(Needle::Any),
                }
            }
            _ => None,
        }
    }

    /// What a column must have for `subject` to have this.
    fn in_column(self, subject: &Expr) -> Option<Needle> {
        let (name, inner) = match subject.as_call() {
            None => return subject.as_column().map(|_| self),
            Some((Function::Row(function), [inner])) => (function.name.as_str(), inner),
            Some(_) => return None,
        };
        match name {
            "lower" | "lcase" => {
                self.before(|small| cases_of(small).filter(|&it| lower(it) == small).collect())
            }
            "upper" | "ucase" => self.before(|capital| with_upper(capital).collect()),
            _ => return None,
        }
        .in_column(inner)
    }

    /// The same before each character was replaced by another, given the `sources` of one.
    fn before(self, sources: fn(char) -> Vec<char>) -> Needle {
        let each = |parts: Vec<Needle>| parts.into_iter().map(|it| it.before(sources)).collect();
        match self {
            Needle::Run(run) => Needle::Run(
                run.into_iter().map(|it| it.into_iter().flat_map(sources).collect()).collect(),
            ),
            Needle::All(parts) => Needle::All(each(parts)),
            Needle::Any(parts) => Needle::Any(each(parts)),
        }
    }

    /// The set of buckets in which a text may have it.
    pub fn buckets(&self, trigrams: TrigramReader) -> Result<Vec<u64>> {
        let mut buckets =
            vec![if matches!(self, Needle::Any(_)) { 0 } else { u64::MAX }; trigrams.words()];
        let mut combine = |more: &[u64], operation: fn(u64, u64) -> u64| {
            buckets.iter_mut().zip(more).for_each(|(word, &more)| *word = operation(*word, more))
        };
        match self {
            Needle::All(parts) | Needle::Any(parts) => {
                let operation =
                    if matches!(self, Needle::Any(_)) { |a, b| a | b } else { |a, b| a & b };
                for part in parts {
                    combine(&part.buckets(trigrams)?, operation);
                }
            }
            Needle::Run(run) => {
                let run: Vec<Vec<char>> = run.iter().map(|it| without_ascii_case(it)).collect();
                for [firsts, seconds, thirds] in run.array_windows() {
                    if firsts.len() * seconds.len() * thirds.len() > MOST_TRIGRAMS {
                        continue;
                    }
                    let mut any = vec![0; trigrams.words()];
                    for (&first, &second) in
                        firsts.iter().flat_map(|it| std::iter::repeat(it).zip(seconds))
                    {
                        for &third in thirds {
                            trigrams.insert_buckets([first, second, third], &mut any)?;
                        }
                    }
                    combine(&any, |a, b| a & b);
                }
            }
        }
        Ok(buckets)
    }
}

fn without_ascii_case(characters: &[char]) -> Vec<char> {
    let mut small: Vec<char> = characters.iter().map(char::to_ascii_lowercase).collect();
    small.sort_unstable();
    small.dedup();
    small
}
