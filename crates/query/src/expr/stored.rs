//! Expressions over the stored rows of a segment. One that reads a single column is computed once
//! for each distinct value, where those are fewer than the rows.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use bitsift_bitmap::BLOCK_BITS;
use bitsift_bitmap::kernel;
use bitsift_bitmap::sliced::Slicer;
use bitsift_store::{Codes, Coding, ColumnReader, Segment};
use bitsift_value::{Column, DataType, Result};

use super::code_tables::CodeTable;
use super::{CodeTables, Expr, Function, Source, Uses, evaluate};

/// Rows that are computed together: few enough for their values to stay in cache.
pub(crate) const STRIP: usize = 4096;
/// Rows of a block whose codes are read together, and stay in cache too.
pub(crate) const DECODED_ROWS: usize = 2 * STRIP;

const MOST_TABLES_A_COLUMN: usize = 32;
const MOST_PREFETCHED_ROWS: usize = 256;
const MOST_EDGES: usize = 4;
/// Fewer rows are computed as quickly as the two ends of their block.
const FEWEST_ROWS_FOR_ENDS: usize = 512;
/// For fewer of the rows than one in so many, the codes of the others are not read.
const FEW_ONE_IN: usize = 64;

struct Given<'a> {
    reader: &'a ColumnReader,
    codes: &'a Codes,
}

impl Source for Given<'_> {
    fn load(&mut self, _: usize, data_type: DataType, rows: &[u32]) -> Result<Column> {
        self.reader.decode(data_type, self.codes, rows)
    }

    fn look_up(&mut self, call: &Expr, rows: &[u32]) -> Result<Option<Column>> {
        Ok(match call.as_call() {
            Some((Function::Ordinal(ordinals), _)) if ordinals.is_text() => {
                Some(ordinals.of_codes(self.reader, self.codes, rows))
            }
            Some((&Function::Length { in_bytes }, [text])) if text.as_column().is_some() => {
                self.reader.text_lengths(self.codes, rows, in_bytes)?
            }
            _ => None,
        })
    }
}

/// The values of an expression of one column, for these codes of it; NULL's for `None`.
pub(crate) fn evaluate_codes(
    expr: &Expr,
    reader: &ColumnReader,
    codes: impl Iterator<Item = Option<u64>>,
) -> Result<Column> {
    let (codes, present): (Vec<u64>, Vec<bool>) =
        codes.map(|code| (code.unwrap_or(0), code.is_some())).unzip();
    let present = if present.contains(&false) { present } else { Vec::new() };
    let rows: Vec<u32> = (0..codes.len() as u32).collect();
    evaluate(expr, &mut Given { reader, codes: &Codes { codes, present } }, &rows)
}

/// What one thread knows of a segment's columns.
pub(crate) struct Evaluator {
    segment: Arc<Segment>,
    tables: Arc<CodeTables>,
    columns: foldhash::HashMap<usize, Known>,
    /// Counts the sets of rows that it has been shown.
    turn: u64,
}

struct Known {
    reader: Arc<ColumnReader>,
    codes: Codes,
    /// The turn that `codes` are of.
    turn: u64,
    tables: Vec<Arc<CodeTable>>,
    /// Tests of texts against a few ranges, each with the codes at which those start and end.
    edges: Vec<(Expr, [u64; MOST_EDGES])>,
}

impl Known {
    /// Tests texts against a few ranges by their codes, so with no text decoded.
    fn test_ranges(&mut self, call: &Expr, rows: &[u32]) -> Result<Option<Column>> {
        let Some((Function::Within(values), [subject])) = call.as_call() else { return Ok(None) };
        if subject.as_column().is_none()
            || !subject.data_type.has_bytes()
            || 2 * values.iter().len() > MOST_EDGES
        {
            return Ok(None);
        }
        let edges = match self.edges.iter().find(|it| it.0 == *call) {
            Some(&(_, edges)) => edges,
            None => {
                let (mut edges, mut decoder) = ([u64::MAX; MOST_EDGES], self.reader.decoder());
                let cells = values.iter().flat_map(|(start, end)| [Some(start), end]).flatten();
                for (edge, cell) in edges.iter_mut().zip(cells) {
                    *edge = decoder.rank(cell)? as u64;
                }
                self.edges.truncate(MOST_TABLES_A_COLUMN);
                self.edges.push_mut((call.clone(), edges)).1
            }
        };
        let is_within =
            move |code: u64| edges.iter().fold(false, |within, &edge| within ^ (code >= edge));
        let truths = self.codes.map(rows, move |code| i64::from(is_within(code)));
        Ok(Some(Column::from_keys(DataType::Boolean, truths, self.codes.nulls_at(rows))))
    }

    /// The segment has about so many `expected` rows to be looked up.
    fn look_up(
        &mut self,
        expr: &Expr,
        rows: &[u32],
        (all, expected): (&CodeTables, u64),
    ) -> Option<Column> {
        let table = match self.tables.iter().position(|it| it.expr == *expr) {
            Some(at) => &self.tables[at],
            None if self.tables.len() == MOST_TABLES_A_COLUMN => return None,
            None => self.tables.push_mut(all.table(expr, &self.reader)?),
        };
        Some(
            table.values(all, rows.len(), expected)?.take(&table.grains.numbers(&self.codes, rows)),
        )
    }
}

impl Evaluator {
    pub fn new(segment: &Arc<Segment>, tables: &Arc<CodeTables>) -> Evaluator {
        Evaluator {
            segment: segment.clone(),
            tables: tables.clone(),
            columns: Default::default(),
            turn: 0,
        }
    }

    /// These `members` of a block, numbered from 0.
    pub fn rows<'a>(
        &'a mut self,
        block: usize,
        members: &'a [u16],
        slicer: &'a mut Slicer,
    ) -> BlockRows<'a> {
        // Few rows wait for memory once, and not once for each of the columns that the last rows needed.
        if members.len() <= MOST_PREFETCHED_ROWS {
            let needed = self.columns.values().filter(|it| it.turn == self.turn);
            needed.for_each(|it| it.reader.prefetch(block, members));
        }
        self.turn += 1;
        BlockRows { turn: self.turn, evaluator: self, slicer, block, members: members.into() }
    }
}

pub(crate) struct BlockRows<'a> {
    evaluator: &'a mut Evaluator,
    slicer: &'a mut Slicer,
    block: usize,
    /// Each row's place in the block.
    pub members: Cow<'a, [u16]>,
    turn: u64,
}

impl BlockRows<'_> {
    pub fn all(&self) -> Vec<u32> {
        (0..self.members.len() as u32).collect()
    }

    /// Its codes may be those of other rows.
    fn entry(&mut self, column: usize) -> Result<&mut Known> {
        let Evaluator { segment, columns, .. } = &mut *self.evaluator;
        Ok(match columns.entry(column) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let (codes, turn, tables, edges) = Default::default();
                new.insert(Known { reader: segment.column(column)?, codes, turn, tables, edges })
            }
        })
    }

    fn known(&mut self, column: usize) -> Result<&mut Known> {
        self.entry(column)?;
        let known = self.evaluator.columns.get_mut(&column).expect("it has just been entered");
        if known.turn != self.turn {
            known.reader.gather(self.block, &self.members, self.slicer, &mut known.codes)?;
            known.turn = self.turn;
        }
        Ok(known)
    }

    fn in_table(&mut self, expr: &Expr, column: usize, rows: &[u32]) -> Result<Option<Column>> {
        self.known(column)?;
        let Evaluator { segment, tables, columns, .. } = &mut *self.evaluator;
        let place = |row: Option<&u32>| row.map_or(0, |&row| self.members[row as usize]);
        let spread = u64::from(place(rows.last()).abs_diff(place(rows.first()))).max(STRIP as u64);
        let expected = rows.len() as u64 * u64::from(segment.rows()) / spread;
        Ok(columns.get_mut(&column).and_then(|it| it.look_up(expr, rows, (tables, expected))))
    }

    /// The one value of a rising expression in this block, if the block's ends show that it has one.
    fn constant(&mut self, call: &Expr, column: usize, rows: usize) -> Result<Option<Column>> {
        let block = self.block;
        let reader = &self.entry(column)?.reader;
        if rows < FEWEST_ROWS_FOR_ENDS || reader.has_nulls(block) || !call.is_rising() {
            return Ok(None);
        }
        let ends = [reader.zone(block).min, reader.zone(block).max].map(Some);
        let ends = evaluate_codes(call, reader, ends.into_iter()).ok();
        let same = ends.filter(|ends| ends.cell(0) == ends.cell(1) && !ends.is_null(0));
        Ok(same.map(|ends| Column::repeated(call.data_type, ends.cell(0), rows)))
    }

    fn ordinals(&mut self, call: &Expr, column: usize, rows: &[u32]) -> Result<Option<Column>> {
        let Some((Function::Ordinal(ordinals), _)) = call.as_call() else { return Ok(None) };
        if ordinals.is_text() {
            let known = self.known(column)?;
            return Ok(Some(ordinals.of_codes(&known.reader, &known.codes, rows)));
        }
        let reader = self.entry(column)?.reader.clone();
        Ok(ordinals.of_members(
            &reader,
            self.block,
            rows.iter().map(|&row| self.members[row as usize]),
        ))
    }

    /// The codes of all rows in a stored column.
    pub fn codes(&mut self, column: usize) -> Result<&Codes> {
        Ok(&self.known(column)?.codes)
    }

    /// The same rows, whose decoded columns stay known.
    pub fn again(&mut self) -> BlockRows<'_> {
        BlockRows {
            evaluator: self.evaluator,
            slicer: self.slicer,
            block: self.block,
            members: (*self.members).into(),
            turn: self.turn,
        }
    }

    /// Some of its `rows`, which do not fall but may repeat, numbered anew.
    pub fn select(&mut self, rows: &[u32]) -> BlockRows<'_> {
        self.evaluator.turn += 1;
        let members = rows.iter().map(|&row| self.members[row as usize]).collect();
        BlockRows { members, turn: self.evaluator.turn, ..self.again() }
    }
}

impl Source for BlockRows<'_> {
    fn load(&mut self, column: usize, data_type: DataType, rows: &[u32]) -> Result<Column> {
        if rows.len() < self.members.len() / FEW_ONE_IN
            && self.entry(column)?.turn != self.turn
            && rows.is_sorted()
        {
            let (reader, mut codes) = (self.entry(column)?.reader.clone(), Codes::default());
            let members = kernel::look_up(&self.members, rows);
            reader.gather(self.block, &members, self.slicer, &mut codes)?;
            return reader.decode(data_type, &codes, &Vec::from_iter(0..rows.len() as u32));
        }
        if data_type.has_bytes()
            && let Some(texts) = self.in_table(&Expr::column(column, data_type), column, rows)?
        {
            return Ok(texts);
        }
        let known = self.known(column)?;
        known.reader.decode(data_type, &known.codes, rows)
    }

    fn position(&self, row: u32) -> u64 {
        self.evaluator.segment.first_row
            + (self.block * BLOCK_BITS) as u64
            + u64::from(self.members[row as usize])
    }

    fn look_up(&mut self, call: &Expr, rows: &[u32]) -> Result<Option<Column>> {
        let (Uses::Column(column), false) = (call.uses, call.is_quick()) else { return Ok(None) };
        if call.has_ordinal {
            return self.ordinals(call, column, rows);
        } else if let Some(constant) = self.constant(call, column, rows.len())? {
            return Ok(Some(constant));
        }
        if let Some(truths) = self.known(column)?.test_ranges(call, rows)? {
            return Ok(Some(truths));
        }
        let values = self.in_table(call, column, rows)?;
        let Known { reader, codes, .. } = self.known(column)?;
        if values.is_some() || !matches!(reader.header.coding, Coding::Text(_)) {
            return Ok(values);
        }
        let ((distinct, mut places), nulls) =
            (codes.distinct(rows, reader.code_count()), codes.nulls_at(rows));
        kernel::fill_marked(&mut places, &nulls, distinct.len() as u32);
        let codes = distinct.into_iter().map(Some).chain(nulls.contains(&true).then_some(None));
        Ok(Some(evaluate_codes(call, reader, codes)?.take(&places)))
    }
}
