//! A sheet of a workbook as delimited text, so that its header, its end and its types are found as
//! those of any export are. Cells are streamed, and no range of them is ever held.

mod cell;
mod limits;
mod sheet;

use std::fmt::Display;
use std::path::Path;

use bitsift_io::{Input, Seekable, Spool, Term};
use bitsift_value::{Error, Result, excerpt, fold_case};
use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

pub(super) use self::limits::check;
use crate::ReadOptions;

const MOST_SHEETS_SHOWN: usize = 20;

type Workbook = Xlsx<Seekable>;

fn unsound(path: &Path, cause: impl Display) -> Error {
    Error::input(path, format!("this is not a sound workbook ({})", excerpt(&cause.to_string())))
}

/// Why a compound file is not read.
pub(super) fn refusal(input: &Input) -> Error {
    Error::input(
        input.name(),
        match Workbook::new(Seekable::new(input)) {
            Err(XlsxError::Password) => {
                "this is an encrypted workbook; save it without its password"
            }
            _ => {
                "this is an old .xls workbook, or another old Office file; save it as .xlsx or CSV"
            }
        },
    )
}

/// The sheet that `options` name, or else the first that has data.
pub(super) fn as_text(
    input: &Input,
    options: &ReadOptions,
    spool: &mut Spool,
    notices: &mut Vec<String>,
) -> Result<Input> {
    let path = input.name();
    let mut workbook = Workbook::new(Seekable::new(input)).map_err(|it| unsound(path, it))?;
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    sheets.sort_by_key(|sheet| sheet.visible != SheetVisible::Visible);
    let names: Vec<String> = sheets.into_iter().map(|sheet| sheet.name).collect();
    let name = match &options.sheet {
        Some(wanted) => named(&names, wanted, path)?,
        None => first_with_data(&mut workbook, &names, path, notices)?,
    };
    sheet::as_text(&mut workbook, name, path, options, spool, notices)
}

fn named<'a>(names: &'a [String], wanted: &str, path: &Path) -> Result<&'a str> {
    let found = names.iter().find(|name| fold_case(name) == fold_case(wanted));
    found.map(String::as_str).ok_or_else(|| {
        let (wanted, all) = (excerpt(wanted), listed(names));
        Error::input(path, format!("it has no sheet \"{wanted}\"; {} takes {all}", Term::Sheet))
    })
}

fn first_with_data<'a>(
    workbook: &mut Workbook,
    names: &'a [String],
    path: &Path,
    notices: &mut Vec<String>,
) -> Result<&'a str> {
    let mut filled = Vec::new();
    for name in names {
        bitsift_io::check_interrupt()?;
        filled.extend(has_data(workbook, name).map_err(|it| unsound(path, it))?.then_some(name));
    }
    let [first, others @ ..] = &filled[..] else {
        return Err(Error::input(path, "no sheet of this workbook has data"));
    };
    if !others.is_empty() {
        notices.push(format!(
            "{}: only the sheet {} is read, and not {}; {} chooses one",
            path.display(),
            listed(&[first]),
            listed(others),
            Term::Sheet
        ));
    }
    Ok(first)
}

fn has_data(workbook: &mut Workbook, sheet: &str) -> std::result::Result<bool, XlsxError> {
    let mut cells = workbook.worksheet_cells_reader(sheet)?;
    while let Some(cell) = cells.next_cell_with_formula_metadata()? {
        if cell.value != DataRef::Empty || cell.formula.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn listed(names: &[impl AsRef<str>]) -> String {
    let quoted = |name: &str| format!("\"{}\"", excerpt(name));
    let shown = names.iter().take(MOST_SHEETS_SHOWN).map(|name| quoted(name.as_ref()));
    let shown = shown.collect::<Vec<_>>().join(", ");
    match names.len().saturating_sub(MOST_SHEETS_SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
