//! Keys that are 32-bit integers or IPv4 addresses. They are dealt to 256 buckets, each of which is
//! small enough to be solved in the cache, by bitmaps of its 2^24 numbers or by a table of counts.

mod bits;
mod counter;
mod entry;
mod ledger;
mod list;
mod parse;
mod print;
mod replay;
mod unordered;

use bitsift_bitmap::kernel::vectorized;
use bitsift_io::PathContext;
use bitsift_io::lines::{Chunk, KeyRule, numeric};

use self::ledger::Ledger;
use self::parse::{KEYS, Keys};
use self::replay::Replay;
use self::unordered::Unordered;
use crate::context::Context;
use crate::plan::{Order, Plan};
use crate::sink::{Encoding, Sink};
use crate::table::Level;
use crate::{Result, grouping};

const BUCKETS: usize = 256;

#[derive(Clone, Copy)]
pub enum Kind {
    Integers,
    Addresses,
}

impl Kind {
    #[inline(always)]
    fn write(self, number: u32, output: &mut Vec<u8>) {
        match self {
            Kind::Integers => numeric::write_integer(number.into(), output),
            Kind::Addresses => numeric::write_address(number, output),
        }
    }

    /// Appends up to [`print::MOST`] `numbers`, each with a `line_end`.
    fn write_lines(self, numbers: &[u32], line_end: u8, output: &mut Vec<u8>) {
        match self {
            Kind::Integers if numbers.len() >= print::FEWEST => {
                print::integers(numbers, line_end, output)
            }
            _ => numbers.iter().for_each(|&number| {
                self.write(number, output);
                output.push(line_end);
            }),
        }
    }

    /// A value that sorts as the number's text does.
    #[inline]
    fn text_order(self, number: u32, buffer: &mut Vec<u8>) -> u128 {
        buffer.clear();
        self.write(number, buffer);
        numeric::pack(buffer).swap_bytes()
    }
}

/// How many threads can each have so many `bytes` to work in, beside the lists.
fn workers(bytes: usize, context: &Context) -> usize {
    (context.budget.keys / 4 / bytes).clamp(1, rayon::current_num_threads())
}

/// The numbers of one chunk.
#[derive(Default)]
pub struct Picked {
    /// Which input they are from, or 0 if that does not matter.
    input: usize,
    /// Each under its line's number in the chunk.
    found: Vec<u64>,
    /// By bucket: plain for [`Unordered`], or as entries for a [`Ledger`].
    numbers: Vec<u32>,
    entries: Vec<u64>,
    ends: Vec<u32>,
}

impl Picked {
    /// Takes the numbers of `chunk`, as from `input`. `other` gets each other line's number and its key.
    pub fn fill(
        &mut self,
        chunk: &Chunk,
        input: usize,
        rule: &KeyRule,
        kind: Kind,
        mut other: impl FnMut(u64, Option<&[u8]>),
    ) {
        self.input = input;
        self.found.clear();
        self.found.reserve_exact(chunk.line_count);
        let mut keys = Keys::new(chunk.text());
        let lines = vectorized(
            #[inline(always)]
            || {
                chunk.lines().fold(
                    0,
                    #[inline(always)]
                    |line, bytes| {
                        keys.set(line % KEYS, rule.key(bytes));
                        if (line + 1) % KEYS == 0 {
                            keys.parse(
                                kind,
                                line + 1 - KEYS..line + 1,
                                &mut self.found,
                                &mut other,
                            );
                        }
                        line + 1
                    },
                )
            },
        );
        keys.parse(kind, lines - lines % KEYS..lines, &mut self.found, other);
    }

    fn len(&self) -> usize {
        self.found.len()
    }

    fn numbers(&self, bucket: usize) -> &[u32] {
        &self.numbers[grouping::group(&self.ends, bucket)]
    }

    fn entries(&self, bucket: usize) -> &[u64] {
        &self.entries[grouping::group(&self.ends, bucket)]
    }
}

pub struct Numbers<'a> {
    pub kind: Kind,
    store: Store<'a>,
}

enum Store<'a> {
    Unordered(Unordered<'a>),
    Ledger(Ledger<'a>),
}

impl<'a> Numbers<'a> {
    /// Only if most keys of the `first` chunk are numbers of one kind.
    pub fn if_suited(first: &Chunk, plan: Plan, context: &'a Context) -> Option<Self> {
        let is_usual = |&kind: &Kind| {
            let (mut picked, mut others) = (Picked::default(), 0);
            picked
                .fill(first, 0, context.rule, kind, |_, key| others += usize::from(key.is_some()));
            picked.len() > others
        };
        let kind = [Kind::Integers, Kind::Addresses].into_iter().find(is_usual)?;
        let store = match plan.order {
            Order::Any => Store::Unordered(Unordered::new(plan.tally, context)),
            _ => Store::Ledger(Ledger::new(plan, kind, context)),
        };
        Some(Numbers { kind, store })
    }

    pub fn memory(&self) -> usize {
        match &self.store {
            Store::Unordered(unordered) => unordered.memory(),
            Store::Ledger(ledger) => ledger.memory(),
        }
    }

    /// Follows [`Picked::fill`] with `chunk`, whose first line has `position`.
    pub fn sort(&self, picked: &mut Picked, chunk: &Chunk, position: u64) -> Result<()> {
        let Picked { found, numbers, entries, ends, .. } = picked;
        let found = found.iter().map(|&both| (both as u32, both >> 32));
        let Store::Ledger(ledger) = &self.store else {
            grouping::sort(found.map(|(number, _)| ((number >> 24) as u8, number)), numbers, ends);
            return Ok(());
        };
        if position + chunk.line_count as u64 >= entry::MOST_LINES {
            let problem = "this job takes at most a trillion lines of numbers; split the input";
            Err(std::io::Error::other(problem)).at("read", &chunk.name)?;
        }
        let (first, step) = if ledger.counts() { (1, 0) } else { (position, 1) };
        let place =
            |(number, line)| (entry::bucket(number), entry::new(number, first + step * line));
        grouping::sort(found.map(place), entries, ends);
        Ok(())
    }

    /// `others` bytes of the budget are in other hands.
    pub fn take(&mut self, picked: &[Picked], others: usize) -> Result<()> {
        match &mut self.store {
            Store::Unordered(unordered) => unordered.take(picked, others),
            Store::Ledger(ledger) => ledger.take(picked, others),
        }
    }

    /// Writes its results together with those of `table`, which has the other keys.
    pub fn finish(self, mut table: Level, sink: &Sink) -> Result<()> {
        let (kind, memory) = (self.kind, self.memory());
        match (self.store, sink.encoding) {
            (Store::Unordered(unordered), _) => {
                unordered.finish(kind, sink)?;
                table.finish(0, sink)
            }
            (Store::Ledger(ledger), Encoding::Key { end }) => {
                let mut replay = Replay::new(ledger.settle()?, kind, end, sink)?;
                table.finish(memory, &Sink::calling(&mut |record| replay.insert(record)))?;
                replay.finish()
            }
            // The leaders of each bucket join the table, which ranks all keys.
            (Store::Ledger(ledger), _) => {
                let (lists, file) = ledger.settle()?;
                let (mut text, mut counted) = (Vec::new(), Vec::new());
                for (bucket, list) in lists.into_iter().enumerate() {
                    list.read(&file, |_, entries| {
                        for &entry in entries {
                            kind.write(entry::number(entry, bucket), &mut text);
                            counted.push((text.len(), entry::value(entry)));
                            if counted.len() == 8 << 10 {
                                table.take_counted(&text, &counted, memory, sink)?;
                                text.clear();
                                counted.clear();
                            }
                        }
                        Ok(())
                    })?;
                }
                table.take_counted(&text, &counted, memory, sink)?;
                table.finish(0, sink)
            }
        }
    }
}
