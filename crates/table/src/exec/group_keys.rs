//! From the codes of a segment's rows to their groups. A combination of codes is decoded the first
//! time only, where it can be remembered.

use super::accumulator::Input;
use super::budget::LONG_KEY;
use super::groups::Groups;
use super::selection::{Selection, Workspace};
use super::sort_key::{self, Direction};
use crate::column::{Codes, Decoder};
use crate::{DataType, Result};

/// Up to this many combinations, a plain table has a slot for each.
const MOST_SLOTS: u128 = 1 << 20;

/// For each combination of codes met, its group plus one.
enum Remembered {
    Table(Vec<u32>),
    Map(foldhash::HashMap<u128, u32>),
    /// Numbers are as quick to decode as to look up, and over 128 bits of codes do not combine.
    Nothing,
}

pub(super) struct SegmentKeys {
    columns: Vec<Input>,
    remembered: Remembered,
    codes: Vec<Codes>,
    groups: Vec<u32>,
}

/// A key's digit in a combination: 0 for NULL, and the code plus one otherwise.
#[inline]
fn digit(code: Option<u64>) -> u128 {
    code.map_or(0, |code| u128::from(code) + 1)
}

/// Covers whatever the slices can spell, so that no combination is out of bounds.
fn radix(column: &Input) -> u128 {
    (1 << column.reader.width()) + 1
}

impl SegmentKeys {
    pub fn new(columns: Vec<Input>) -> SegmentKeys {
        let has_text = columns.iter().any(|column| column.source.data_type == DataType::Text);
        let remembered = match columns.iter().map(radix).try_fold(1, u128::checked_mul) {
            Some(slots) if slots <= MOST_SLOTS => Remembered::Table(vec![0; slots as usize]),
            Some(_) if has_text => Remembered::Map(Default::default()),
            _ => Remembered::Nothing,
        };
        let codes = columns.iter().map(|_| Codes::default()).collect();
        SegmentKeys { columns, remembered, codes, groups: Vec::new() }
    }

    /// The key, if there is exactly one.
    pub fn sole(&self) -> Option<&Input> {
        self.columns.first().filter(|_| self.columns.len() == 1)
    }

    /// The group for a code of the sole key. `first_row` finds the block's first row that has it.
    pub fn group_of_code(
        &mut self,
        code: Option<u64>,
        groups: &mut Groups,
        first_row: impl FnOnce() -> Result<u64>,
    ) -> Result<u32> {
        let mut forgotten = 0;
        let known = match &mut self.remembered {
            Remembered::Table(table) => {
                table.get_mut(digit(code) as usize).unwrap_or(&mut forgotten)
            }
            _ => &mut forgotten,
        };
        if *known == 0 {
            *known =
                KeyWriter::new(&self.columns).find(std::iter::once(code), first_row()?, groups)?
                    + 1;
            groups.make_room();
        }
        Ok(*known - 1)
    }

    /// The group of each selected row. `claim` is told when the groups have grown by much.
    pub fn groups_of_rows(
        &mut self,
        selection: &mut Selection,
        groups: &mut Groups,
        work: &mut Workspace,
        claim: &mut dyn FnMut(&Groups) -> Result<()>,
    ) -> Result<&[u32]> {
        let (block, first_row, members) =
            (selection.block, selection.first_row, selection.members());
        let SegmentKeys { columns, remembered, codes, groups: found } = self;
        for (column, codes) in columns.iter().zip(&mut *codes) {
            column.reader.gather(block, members, &mut work.slicer, codes)?;
        }
        let mut writer = KeyWriter::new(columns);
        let mut find = |at: usize| -> Result<u32> {
            let row = first_row + u64::from(members[at]);
            let group = writer.find(codes.iter().map(|codes| codes.get(at)), row, groups)?;
            if writer.key.len() > LONG_KEY {
                claim(groups)?;
            }
            Ok(group)
        };
        found.clear();
        found.resize(members.len(), 0);
        match remembered {
            Remembered::Table(table) => {
                for (column, codes) in columns.iter().zip(&*codes) {
                    append_digits(found, radix(column) as u32, codes);
                }
                for (at, slot) in found.iter_mut().enumerate() {
                    let known = &mut table[*slot as usize];
                    if *known == 0 {
                        *known = find(at)? + 1;
                    }
                    *slot = *known - 1;
                }
            }
            Remembered::Map(map) => {
                for (at, group) in found.iter_mut().enumerate() {
                    let digits = columns.iter().zip(&*codes);
                    let combination = digits
                        .fold(0, |sum, (column, codes)| sum * radix(column) + digit(codes.get(at)));
                    let known = map.entry(combination).or_default();
                    if *known == 0 {
                        *known = find(at)? + 1;
                    }
                    *group = *known - 1;
                }
            }
            Remembered::Nothing => {
                for (at, group) in found.iter_mut().enumerate() {
                    *group = find(at)?;
                }
            }
        }
        groups.make_room();
        Ok(found)
    }

    pub fn memory(&self) -> usize {
        match &self.remembered {
            Remembered::Table(table) => size_of_val(&table[..]),
            Remembered::Map(map) => map.capacity() * size_of::<(u128, u32)>(),
            Remembered::Nothing => 0,
        }
    }
}

fn append_digits(combinations: &mut [u32], radix: u32, Codes { codes, present }: &Codes) {
    let rows = combinations.iter_mut().zip(codes);
    if present.is_empty() {
        rows.for_each(|(combination, &code)| *combination = *combination * radix + code as u32 + 1);
    } else {
        for ((combination, &code), &present) in rows.zip(present) {
            *combination = *combination * radix + (code as u32 + 1) * u32::from(present);
        }
    }
}

struct KeyWriter<'a> {
    decoders: Vec<(Decoder<'a>, DataType)>,
    key: Vec<u8>,
}

impl<'a> KeyWriter<'a> {
    fn new(columns: &'a [Input]) -> Self {
        let decoders =
            columns.iter().map(|column| (column.reader.decoder(), column.source.data_type));
        KeyWriter { decoders: decoders.collect(), key: Vec::new() }
    }

    #[inline]
    fn find(
        &mut self,
        codes: impl Iterator<Item = Option<u64>>,
        row: u64,
        groups: &mut Groups,
    ) -> Result<u32> {
        self.key.clear();
        for ((decoder, data_type), code) in self.decoders.iter_mut().zip(codes) {
            sort_key::write(decoder.cell(code)?, *data_type, Direction::default(), &mut self.key);
        }
        Ok(groups.find(&self.key, row))
    }
}
