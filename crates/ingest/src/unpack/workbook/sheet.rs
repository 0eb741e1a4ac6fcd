//! One sheet as lines, a line for each row. Its cells are first listed in a temporary file, since
//! only the last one tells how many columns there are.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use bitsift_io::{Input, PathContext, Spool};
use bitsift_value::spelling::DecimalMark;
use bitsift_value::{Error, Result, excerpt};
use calamine::DataRef;

use super::cell::Spelling;
use super::limits::{EXPANSION, MOST_COLUMNS, MOST_ROWS};
use super::{Workbook, unsound};
use crate::ReadOptions;

/// Cells of one kind that have no value to read: their number, and the first one's name.
#[derive(Default)]
struct Missing(u64, Option<String>);

impl Missing {
    fn add(&mut self, name: impl FnOnce() -> String) {
        self.0 += 1;
        self.1.get_or_insert_with(name);
    }
}

pub(super) fn as_text(
    workbook: &mut Workbook,
    sheet: &str,
    path: &Path,
    options: &ReadOptions,
    spool: &mut Spool,
    notices: &mut Vec<String>,
) -> Result<Input> {
    let mark = options.decimal.unwrap_or(DecimalMark::Point);
    let spelling = Spelling { mark, is_1904: workbook.has_1904_epoch() };
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(|it| unsound(path, it))?;
    let (mut errors, mut formulas) = (Missing::default(), Missing::default());
    let mut is_used = vec![false; MOST_COLUMNS as usize];
    let list = spool.scratch().add(path, EXPANSION, |list| -> Result<()> {
        let (mut last, mut field) = (None, String::new());
        // The last row with a value, and whether it is a comment.
        let mut line = (None, false);
        while let Some(cell) =
            cells.next_cell_with_formula_metadata().map_err(|it| unsound(path, it))?
        {
            let (row, column) = cell.pos;
            if row >= MOST_ROWS || column >= MOST_COLUMNS {
                let size = format!("{MOST_ROWS} rows and {MOST_COLUMNS} columns");
                return Err(Error::input(path, format!("it has a cell beyond a sheet's {size}")));
            } else if last.replace(cell.pos) >= Some(cell.pos) {
                return Err(unsound(path, format!("cell {} is out of order", name_of(cell.pos))));
            }
            field.clear();
            spelling.write(&cell.value, &mut field);
            if !field.is_empty() && line.0 != Some(row) {
                let text = field.strip_prefix('"').zip(options.comment.as_deref());
                line = (Some(row), text.is_some_and(|(text, mark)| text.starts_with(mark)));
            }
            match cell.value {
                _ if line == (Some(row), true) => continue,
                DataRef::Error(error) => errors
                    .add(|| format!("{} in {}", excerpt(&error.to_string()), name_of(cell.pos))),
                DataRef::Empty if cell.formula.is_some() => formulas.add(|| name_of(cell.pos)),
                _ if field.is_empty() => continue,
                _ => {}
            }
            is_used[column as usize] = true;
            let head = [row, column, field.len() as u32];
            let parts = [bytemuck::bytes_of(&head), field.as_bytes()];
            parts.iter().try_for_each(|part| list.write_all(part)).at("unpack", path)?;
        }
        Ok(())
    })?;
    if list.size() == 0 {
        return Err(Error::input(path, format!("the sheet \"{}\" is empty", excerpt(sheet))));
    }
    let name = path.display();
    if let Missing(count, Some(first)) = errors {
        notices
            .push(format!("{name}: cells with errors are NULL, {count} in all, from {first} on"));
    }
    if let Missing(count, Some(first)) = formulas {
        notices.push(format!(
            "{name}: formulas that were saved without their values are NULL, {count} in all, from \
             {first} on; a spreadsheet program computes them when it saves the file"
        ));
    }
    let list = BufReader::new(list.stored(0)?);
    Ok(spool.add(path, EXPANSION, |text| write_rows(list, &is_used, text).at("unpack", path))?)
}

/// Columns that no cell `is_used` in are left out, and rows without a cell are blank lines.
fn write_rows(mut list: impl BufRead, is_used: &[bool], text: &mut dyn Write) -> io::Result<()> {
    let (mut places, mut width) = (Vec::new(), 0);
    for &is_used in is_used {
        places.push(width);
        width += usize::from(is_used);
    }
    let commas = vec![b','; width];
    // The line that is being written, and the place of its last field.
    let (mut line, mut last, mut field) = (0, None, Vec::new());
    while !list.fill_buf()?.is_empty() {
        let mut head = [0u32; 3];
        list.read_exact(bytemuck::bytes_of_mut(&mut head))?;
        let [row, column, length] = head;
        for _ in std::mem::replace(&mut line, row)..row {
            text.write_all(&commas[last.take().map_or(width, |last| last + 1)..])?;
            text.write_all(b"\n")?;
        }
        let place = places[column as usize];
        text.write_all(&commas[last.replace(place).unwrap_or(0)..place])?;
        field.clear();
        list.by_ref().take(length.into()).read_to_end(&mut field)?;
        text.write_all(&field)?;
    }
    text.write_all(&commas[last.map_or(width, |last| last + 1)..])?;
    text.write_all(b"\n")
}

/// Such as `AB12`.
fn name_of((row, column): (u32, u32)) -> String {
    let places = std::iter::successors(Some(column), |column| (column / 26).checked_sub(1));
    let letters: Vec<char> = places.map(|column| char::from(b'A' + (column % 26) as u8)).collect();
    format!("{}{}", String::from_iter(letters.iter().rev()), row + 1)
}
