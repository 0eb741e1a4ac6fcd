//! *Ordinals*: the ranks of a column's values among those of all segments, and of the columns that it
//! is compared with. They are dense whole numbers that sort as the values do, so texts and scattered
//! ids are joined, grouped and kept in bitmaps as those are, and become values again last.

mod numbers;
mod texts;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use bitsift_bitmap::BLOCK_BITS;
use bitsift_store::{Codes, ColumnReader, Segment};
use bitsift_value::{Cell, Column, DataType, Error, Result};
use once_cell::race::OnceBox;

use crate::bounds::Bounds;
use crate::identity::compared_by_identity;
use crate::runtime::{Claim, Runtime};

/// The most that making a numbering takes for each of its [`Ordinals::entries`].
pub(crate) const BYTES_AN_ENTRY: u64 = 24;
/// An index keeps numberings up to this share of the budget.
const KEPT_SHARE: u64 = 8;
/// Up to this size, all texts are decoded once as many have been asked for.
const MOST_DECODED_BYTES: u64 = 16 << 20;

type Sources = [(Arc<ColumnReader>, u32)];

/// The ordinals of some stored columns, for one query.
pub(crate) struct Ordinals {
    pub data_type: DataType,
    /// The columns of the segments that the query can read, each with its number of rows.
    sources: Vec<(Arc<ColumnReader>, u32)>,
    /// The place of each among those, by its address.
    places: foldhash::HashMap<usize, usize>,
    /// The segment that keeps the numbering for later queries.
    keeper: Arc<Segment>,
    numbering: OnceLock<(Arc<Numbering>, Claim)>,
    asked: AtomicUsize,
    all_texts: OnceBox<Column>,
}

/// What is known of a text's ordinal before the values are numbered.
pub(crate) enum Place {
    At(u64),
    Absent,
    Unknown,
}

struct Numbering {
    sources: Vec<Weak<ColumnReader>>,
    /// For each source, the ordinal of each code if it is text, and otherwise of each row. There are
    /// none for a single dictionary, whose codes are the ordinals.
    maps: Vec<Vec<u32>>,
    values: Values,
}

/// What each ordinal stands for.
enum Values {
    /// Its place in the sources' dictionaries laid end to end, and where each of those starts.
    Texts { entries: Vec<u32>, starts: Vec<u32> },
    /// Its distance from the `least` number.
    Numbers { least: i128, distances: Vec<u64> },
}

impl Numbering {
    fn memory(&self) -> usize {
        let values = match &self.values {
            Values::Texts { entries, .. } => size_of_val(&entries[..]),
            Values::Numbers { distances, .. } => size_of_val(&distances[..]),
        };
        values + self.maps.iter().map(|map| size_of_val(&map[..])).sum::<usize>()
    }
}

fn address(reader: &ColumnReader) -> usize {
    std::ptr::from_ref(reader).addr()
}

impl Ordinals {
    /// `None` if they are numbers that lie over 64 bits apart. Nothing is read yet.
    pub fn new(
        data_type: DataType,
        mut sources: Vec<(Arc<ColumnReader>, u32)>,
        keeper: Arc<Segment>,
    ) -> Result<Option<Ordinals>> {
        let mut places = foldhash::HashMap::default();
        sources.retain(|(reader, rows)| {
            let next = places.len();
            reader.nulls() < u64::from(*rows)
                && *places.entry(address(reader)).or_insert(next) == next
        });
        let (numbering, asked, all_texts) = Default::default();
        let ordinals = Ordinals { data_type, sources, places, keeper, numbering, asked, all_texts };
        Ok((ordinals.is_text() || numbers::least(&ordinals.sources)?.is_some()).then_some(ordinals))
    }

    pub fn is_text(&self) -> bool {
        self.data_type.has_bytes()
    }

    /// How many values must be read to number them: none for a single dictionary.
    pub fn entries(&self) -> u64 {
        if self.is_text() && self.sources.len() <= 1 { 0 } else { self.most_values() }
    }

    fn most_values(&self) -> u64 {
        let own = |(reader, rows): &(Arc<ColumnReader>, u32)| match self.is_text() {
            true => reader.code_count() as u64,
            false => u64::from(*rows),
        };
        self.sources.iter().map(own).sum()
    }

    /// Those of the ordinals. They are wider than need be until the values have been numbered.
    pub fn bounds(&self) -> Bounds {
        let count = match self.numbering.get().map(|it| &it.0.values) {
            Some(Values::Texts { entries, .. }) if self.sources.len() > 1 => entries.len() as u64,
            Some(Values::Numbers { distances, .. }) => distances.len() as u64,
            _ => self.most_values(),
        };
        Bounds { least: 0, greatest: count as i64 - 1 }
    }

    /// What `EXPLAIN` says of them.
    pub fn describe(&self) -> String {
        match (self.is_text(), self.sources.len()) {
            (true, ..=1) => "its codes".into(),
            (true, count) => format!("its codes in {count} merged dictionaries"),
            (false, _) => "the ranks of its values".into(),
        }
    }

    /// Numbers the values, unless an earlier query has. This comes before any use.
    pub fn prepare(&self, runtime: &Runtime) -> Result<()> {
        if self.numbering.get().is_some() {
            return Ok(());
        }
        let is_same = |known: &Numbering| {
            let own = self.sources.iter().map(|it| Arc::as_ptr(&it.0));
            known.sources.iter().map(Weak::as_ptr).eq(own)
        };
        let mut claim = runtime.budget.claim();
        let numbering = match self.keeper.derived.find(is_same) {
            Some(known) => known,
            None => {
                // The budget leaves as much again for copies.
                claim.set((self.entries() * BYTES_AN_ENTRY / 2) as usize)?;
                let (maps, values) = match self.is_text() {
                    true => texts::merge(&self.sources, runtime)?,
                    false => numbers::rank(&self.sources, runtime)?,
                };
                let sources = self.sources.iter().map(|it| Arc::downgrade(&it.0)).collect();
                let made = Arc::new(Numbering { sources, maps, values });
                if self.entries() > 0 {
                    self.keeper.derived.keep(
                        made.clone(),
                        made.memory() as u64,
                        runtime.budget.limit() / KEPT_SHARE,
                    );
                }
                made
            }
        };
        claim.set(numbering.memory())?;
        let _ = self.numbering.set((numbering, claim));
        Ok(())
    }

    fn numbering(&self) -> &Numbering {
        &self.numbering.get().expect("ordinals are prepared before a query runs").0
    }

    /// The map of one of its columns; see [`Numbering::maps`].
    pub fn map(&self, reader: &ColumnReader) -> Option<&[u32]> {
        self.numbering().maps.get(*self.places.get(&address(reader))?).map(Vec::as_slice)
    }

    /// The ordinals of the `codes` at `rows`, which are of a text column.
    pub fn of_codes(&self, reader: &ColumnReader, codes: &Codes, rows: &[u32]) -> Column {
        let keys = match self.map(reader) {
            Some(map) => {
                let picked = codes.map(rows, move |code| code as u32);
                picked.iter().map(|&it| map.get(it as usize).map_or(0, |&it| it.into())).collect()
            }
            None => codes.map(rows, move |code| code as i64),
        };
        Column::from_keys(DataType::BigInt, keys, codes.nulls_at(rows))
    }

    /// The ordinals of some `members` of a block, in a column of numbers. `None` if one may be NULL.
    pub fn of_members(
        &self,
        reader: &ColumnReader,
        block: usize,
        members: impl Iterator<Item = u16>,
    ) -> Option<Column> {
        let map = &self.map(reader)?[block * BLOCK_BITS..];
        let keys: Vec<i64> = members.map(|row| map[usize::from(row)].into()).collect();
        let nullable = if reader.has_nulls(block) { &keys[..] } else { &[] };
        let nulls = nullable.iter().map(|&key| key == i64::from(numbers::NULL)).collect();
        Some(Column::from_keys(DataType::BigInt, keys, nulls))
    }

    /// The ordinals of `values`, by searching. Stored rows take the two ways above.
    pub fn of_values(&self, values: &Column) -> Result<Column> {
        let mut column = Column::new(DataType::BigInt, values.len());
        for (row, cell) in values.cells().enumerate() {
            let found = match &self.numbering().values {
                _ if values.is_null(row) => {
                    column.push_null();
                    continue;
                }
                Values::Numbers { least, distances } => u64::try_from(cell.key() - least)
                    .ok()
                    .and_then(|it| distances.binary_search(&it).ok().map(|at| at as u64)),
                Values::Texts { .. } => self.find_text(cell)?,
            };
            column.push_key(found.ok_or_else(|| Error::query("a value is in no row"))?.into());
        }
        Ok(column)
    }

    pub fn place_of(&self, text: Cell) -> Result<Place> {
        let (mut is_there, mut before) = (false, 0);
        for (reader, _) in &self.sources {
            let mut decoder = reader.decoder();
            let code = decoder.rank(text)?;
            is_there |= code < reader.code_count() && decoder.cell(Some(code as u64))? == text;
            before += code as u64;
        }
        Ok(match is_there {
            false => Place::Absent,
            true if before == 0 || self.sources.len() == 1 => Place::At(before),
            true => Place::Unknown,
        })
    }

    fn find_text(&self, text: Cell) -> Result<Option<u64>> {
        for (reader, _) in &self.sources {
            let mut decoder = reader.decoder();
            let code = decoder.rank(text)?;
            if code < reader.code_count() && decoder.cell(Some(code as u64))? == text {
                return Ok(Some(
                    self.map(reader).map_or(code as u64, |it| it[code as usize].into()),
                ));
            }
        }
        Ok(None)
    }

    /// The values that `ordinals` stand for.
    pub fn values(&self, ordinals: &Column) -> Result<Column> {
        let (count, keys) = (self.bounds().len(), ordinals.narrow().unwrap_or_default());
        if count == 0 {
            return Ok(Column::repeated(self.data_type, Cell::Null, keys.len()));
        }
        let places: Vec<u32> = keys.iter().map(|&key| (key as u64).min(count - 1) as u32).collect();
        let known = match &self.numbering().values {
            Values::Numbers { least, distances } => {
                let mut column = Column::new(self.data_type, places.len());
                for &at in &places {
                    column.push_key(least + i128::from(distances[at as usize]));
                }
                column
            }
            Values::Texts { entries, starts } => {
                let decode = |places: &[u32]| {
                    texts::decode(&self.sources, (entries, starts), places, self.data_type)
                };
                let asked = self.asked.fetch_add(keys.len(), Ordering::Relaxed) + keys.len();
                let widest = || self.sources.iter().map(|it| it.0.text_bytes()).max().unwrap_or(0);
                match self.all_texts.get() {
                    Some(all) => all.take(&places),
                    None if asked as u64 >= count
                        && count * (widest() + 12) <= MOST_DECODED_BYTES =>
                    {
                        let all = decode(&Vec::from_iter(0..count as u32))?;
                        self.all_texts.get_or_init(|| all.into()).take(&places)
                    }
                    None => decode(&places)?,
                }
            }
        };
        Ok(known.with_nulls(ordinals.nulls().to_vec()))
    }
}

compared_by_identity!(Ordinals);
